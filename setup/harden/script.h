/* What the parts of harden_script() share. */
#pragma once

#include "setup/relations.h"
#include "setup/rights.h"
#include "setup/row.h"
#include "setup/spell.h"

struct harden_options {
    const char *role;
    bool read_only;
    const char *row_security_key; /* in hexadecimal, or NULL for no row-level security */
};

struct script {
    struct arena arena;
    const struct harden_options *options;
    const struct catalog *catalog;
    const char *role;              /* quoted */
    const char *owner;             /* quoted: of what the script makes in rowfence_checks */
    const PGresult *column_grants; /* from column_rights.sql */
    struct buf *sql;
    const char *search_path; /* on which the policy's conditions are read */
    struct needs needs;
    struct map schemas; /* names of those granted so far */
};

/* A comment of one line, whatever names it holds. */
PRINTF_LIKE(2, 3) void script_comment(struct script *script, const char *format, ...);

/* `relations` is the result of relation_rights.sql. */
void script_add_row_security(struct script *script, const PGresult *relations);
