/*
 * The nodes that PostgreSQL 16 and 17 added: SQL/JSON and merge_action(). An older libpg_query has
 * no types for them, so they are described here in terms that every version has.
 */
#pragma once

#include "parser/parser.h"

/* What a form gives when it has no RETURNING. */
enum newer_result {
    NEWER_GIVES_BOOL,
    NEWER_GIVES_TEXT,
    NEWER_GIVES_JSON,
    NEWER_GIVES_JSONB,
    NEWER_GIVES_JSON_OR_JSONB, /* by the types of its arguments */
    NEWER_GIVES_TABLE,
};

struct newer_form {
    const char *keyword; /* which also names its column; NULL for IS JSON */
    int since;           /* the first server that reads it as the parser does */
    enum newer_result result;
    bool is_aggregate;
    int32_t location;
};

/* Each of these returns false for any other message. */
bool newer_form_of(const Message *message, struct newer_form *form);
/* A piece of a form that only holds others: a key and its value, PASSING, ON ERROR and so on. */
bool newer_is_part(const Message *message);

/* JSON_TABLE, or a NESTED clause in it. */
struct newer_table {
    Node *const *columns;
    size_t column_count;
    const PgQuery__Alias *alias;
};
bool newer_table_of(const Message *message, struct newer_table *table);

struct newer_column {
    const char *name;
    const PgQuery__TypeName *type; /* NULL with FOR ORDINALITY */
};
bool newer_column_of(const Message *message, struct newer_column *column);

/* Whether the FORMAT JSON of JSON_ARRAY(SELECT … FORMAT JSON) starts with these two tokens. */
bool newer_is_format_clause(int kind, int next_kind);
/* Whether a token is a number such as 0x1F or 1_000, which an older server splits in two. */
bool newer_is_number(const struct parsed *parsed, const struct token *token);
