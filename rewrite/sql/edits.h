/*
 * Changes to a text, made by splicing at token positions. Nothing is ever printed back from a tree.
 *
 * Added SQL is composed as ordinary strings. What has to stay symbolic (the tenant, a copy of the
 * client's tokens) goes in as a hole that starts with a byte which UTF-8 never holds.
 */
#pragma once

#include "rewrite/sql/job.h"

struct edit {
    struct range range;
    const char *before; /* with a NULL `after`, this replaces the range */
    const char *after;
    size_t order;
    bool is_respelling;
};

/* Of two wraps of one range the later is the outer, and both are outside a replacement. */
void edit_wrap(struct text *text, struct range range, const char *before, const char *after);
void edit_replace(struct text *text, struct range range, const char *sql);
/* A wrap that gives the same value in any place, and so goes into every copy of these tokens. */
void edit_respell(struct text *text, struct range range, const char *before, const char *after);

/* A name, quoted where it has to be. */
NEVER_NULL const char *sql_name(struct job *job, const char *name);
NEVER_NULL const char *sql_relation(struct job *job, const struct relation *relation);
NEVER_NULL const char *sql_type(struct job *job, const struct type *type);
NEVER_NULL const char *sql_literal(struct job *job, const char *value);
/* The tenants, as literals for this table's tenant column with commas between them. */
NEVER_NULL const char *sql_tenants(struct job *job, const struct relation *relation);
/* These tokens, with no edits but their respellings. */
NEVER_NULL const char *sql_copy(const struct text *text, struct range range);
/* These tokens with all the edits inside them, such as a subquery's filters. */
NEVER_NULL const char *sql_edited(const struct text *text, struct range range);
/* Another text, with all of its edits. */
NEVER_NULL const char *sql_text(const struct text *text);
/* A query of our own that filters a system catalog. Verification takes it on trust. */
NEVER_NULL const char *sql_trusted(struct job *job, const char *query);
#define SQL_PREPARED_NAME "\xFFP"

/* A plan in the making. */
struct draft {
    LIST_OF(struct plan_statement) statements;
    LIST_OF(struct piece) pieces;
    struct buf added;
};

/* What stands for the tenants in the SQL that is verified. */
#define TENANT_PLACEHOLDER "rowfence tenant"

/*
 * Appends `sql` to the draft as a step of the job's statement, and gives the same step as plain
 * text, with placeholders in its holes, for verifying.
 */
void draft_add_step(struct draft *draft, struct job *job, enum step_role role, const char *sql,
                    struct buf *plain);
