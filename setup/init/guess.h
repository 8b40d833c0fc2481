/* Guesses who owns each table's rows, from column names and foreign keys alone. */
#pragma once

#include "policy/catalog.h"
#include "policy/policy.h"

struct table_guess {
    const struct relation *table;
    enum {
        GUESS_UNSURE, /* `kind` and `column` are only a suggestion */
        GUESS_HAS_COLUMN,
        GUESS_RULE,
    } verdict;
    enum table_rule_kind kind;
    const char *column;
    const char *why; /* one line, safe in a YAML comment */
};

struct guess {
    struct arena *arena;
    const struct catalog *catalog;
    const char *tenant_column; /* NULL when none was found */
    LIST_OF(const char *) runners_up;
    LIST_OF(struct table_guess) tables;
};

/* Looks at the tables of the allowed schemas. `tenant_column` is NULL to have it guessed too. */
struct guess guess_owners(struct arena *arena, const struct catalog *catalog,
                          const char *tenant_column);
