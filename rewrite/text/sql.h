/*
 * Added SQL is composed as ordinary strings. What has to stay symbolic (the tenant, a copy of the
 * client's tokens) goes in as a hole that starts with a byte which UTF-8 never holds.
 */
#pragma once

#include "rewrite/text/analysis.h"

/* A hole is this byte, a letter, and for most letters three numbers that each end in a comma. */
#define HOLE "\xFF"
enum hole {
    HOLE_TENANTS = 'T',
    HOLE_COPY = 'S', /* this and the next hold a text's number, and a range of its tokens */
    HOLE_EDITED = 'V',
    HOLE_CLAIM = 'L', /* the first number is the length of the name that follows */
    HOLE_CATALOG = 'C',
    HOLE_SHOWN_SET = 'O',
    HOLE_STAGING_TABLE = 'G', /* this and the next hold a table's oid */
    HOLE_STAGED_ROWS = 'R',
    HOLE_PREPARED_NAME = 'P',
};

NEVER_NULL PRINTF_LIKE(2, 3) const
    char *sql_printf(struct analysis *analysis, const char *format, ...);
/* Moves a buffer's contents into the analysis's arena. */
NEVER_NULL const char *sql_take(struct analysis *analysis, struct buf *buf);

/* A name, quoted where it has to be. */
NEVER_NULL const char *sql_name(struct analysis *analysis, const char *name);
/* A name for an alias, which collides with none in the text. */
NEVER_NULL const char *text_new_name(struct text *text, char letter);
NEVER_NULL const char *sql_relation(struct analysis *analysis, const struct relation *relation);
NEVER_NULL const char *sql_type(struct analysis *analysis, const struct type *type);
NEVER_NULL const char *sql_literal(struct analysis *analysis, const char *value);
/* The tenants, as literals for this table's tenant column with commas between them. */
NEVER_NULL const char *sql_tenants(struct analysis *analysis, const struct relation *relation);
/* The session's claim of this name, as a text. */
NEVER_NULL const char *sql_claim(struct analysis *analysis, const char *name);
/* These tokens, with no edits but their respellings. */
NEVER_NULL const char *sql_copy(const struct text *text, struct range range);
/* These tokens with all the edits inside them, such as a subquery's filters. */
NEVER_NULL const char *sql_edited(const struct text *text, struct range range);
/* Another text, with all of its edits. */
NEVER_NULL const char *sql_text(const struct text *text);
/* What the proxy fills in from plan/shown_sql.h: a subquery, and the arguments that test a set. */
NEVER_NULL const char *sql_catalog(struct analysis *analysis, const struct relation *relation,
                                   uint32_t omitted);
NEVER_NULL const char *sql_shown_set(struct analysis *analysis, const char *set);
#define SQL_PREPARED_NAME "\xFFP"
/* The condition that computes this operand ahead of a scan. It starts with AND. */
NEVER_NULL const char *sql_gate(struct analysis *analysis, const char *operand);
