/* What a statement is, read from its tokens, and which part of it the server has to resolve. */
#pragma once

#include "common/arena.h"
#include "common/lexer.h"
#include "verify/request.h"

struct extent {
    const char *start, *end; /* both NULL when there is none */
};

struct reading {
    const char *fault; /* why it may not run; or NULL */
    enum statement_kind kind;
    uint32_t flags;
    const char *name;  /* NULL for a prepared statement's, which the proxy alone looks up */
    const char *value; /* NULL unless the setting's value matters */
    const char *hole;  /* the token that names a prepared statement or a staging table */
    struct extent query;
    struct extent arguments; /* of EXECUTE, which has no query */
    struct extent types;     /* of PREPARE */
};

struct reading statement_read(const struct verify_request *request, struct arena *arena,
                              const char *sql, size_t length);
/* Whether a client may give the setting this very value. */
bool statement_may_set(const struct verify_request *request, const char *name, const char *value);
/* The next token that is not a comment. */
struct lexeme statement_next_token(struct lexer *lexer);
