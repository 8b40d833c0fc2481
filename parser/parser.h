/* SQL text to tokens and a tree, by PostgreSQL's own grammar. Hostile text can crash it. */
#pragma once

#include "common/arena.h"
#include "parser/tree.h"

/* A single character is its own kind: '(', ',' and so on. */
#define TOKEN(name) PG_QUERY__TOKEN__##name
#define TOKEN_NONE 0

struct token {
    int kind;
    uint32_t start; /* in bytes */
    uint32_t end;
    uint32_t partner; /* of a parenthesis or bracket, the index of the matching one */
};

struct parsed {
    const char *sql;
    size_t length;
    const PgQuery__ParseResult *tree;
    /* Without comments. A keyword that is used as a name after a dot or AS counts as IDENT. */
    const struct token *tokens;
    size_t token_count;
};

struct parse_error {
    char message[256];
    int32_t offset; /* in bytes, or -1 */
};

/*
 * Reads `sql` with the keywords of that server. It is UTF-8 and ends in a NUL. The results live in
 * the arena and point into `sql`.
 */
MUST_CHECK bool parser_parse(struct arena *arena, int server_version, const char *sql,
                             struct parsed *parsed, struct parse_error *error);
/* The same without the tokens. */
MUST_CHECK bool parser_parse_tree(struct arena *arena, int server_version, const char *sql,
                                  struct parsed *parsed, struct parse_error *error);

/* The PostgreSQL release whose grammar this is, as server_version_num gives it. */
int parser_version(void);
/* Whether a lower-case word has to be quoted to be a table's name, on any supported server. */
bool parser_word_is_reserved(const char *word);
