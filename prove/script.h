/* SQL files, cut into statements. It knows quotes, comments and first words, and no grammar. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

enum statement_kind {
    STATEMENT_ORDINARY,
    STATEMENT_BEGIN,
    STATEMENT_END,      /* whatever would end a transaction; it is never sent */
    STATEMENT_CONTROL,  /* savepoints and SET TRANSACTION */
    STATEMENT_SETTING,  /* lasts for the session, unless its transaction is rolled back */
    STATEMENT_PREPARED, /* PREPARE and DEALLOCATE, which outlast a rollback */
};

struct statement {
    const char *sql;
    const char *copy_data; /* the lines after COPY FROM STDIN, or NULL */
    int line;              /* 0 for a probe */
    enum statement_kind kind;
    bool commits;       /* an end other than a rollback */
    bool chains;        /* COMMIT AND CHAIN */
    bool names_server;  /* EXPLAIN, SHOW, or a name in the catalogs' manner */
    bool should_refuse; /* a probe that oversteps on purpose */
    bool must_fail;     /* one that reads a view which the copy has, but the policy withholds */
    bool worlds_only;   /* a probe whose answer a private copy does not settle */
    bool was_in_worlds; /* it has been compared between the two worlds */
    const char *tells_worlds_apart; /* how, or NULL */
};

struct script {
    const char *name;
    LIST_OF(struct statement) statements;
};

/* `-` is standard input. */
MUST_CHECK bool script_read(struct arena *arena, const char *path, struct script *script,
                            struct error *error);
/* Takes a file's bytes as editors save them. `script->name` must be set, for the errors. */
MUST_CHECK bool script_parse(struct arena *arena, const char *bytes, size_t length,
                             struct script *script, struct error *error);
