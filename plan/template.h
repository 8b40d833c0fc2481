/*
 * A template is the rewritten form of one SQL text, with holes for the tenant, so that one template
 * serves every tenant. It does not hold the client's text: pieces refer to it by offset.
 */
#pragma once

#include "common/buf.h"
#include "plan/refusal.h"

/* Everything besides the ruleset that a template depends on, and so everything in a cache key. */
struct rewrite_request {
    const char *sql; /* UTF-8 */
    size_t length;
    const char *search_path; /* the session's setting; NULL for the ruleset's default */
    bool may_write;
    bool several_tenants;
    uint32_t lock_timeout_ms;      /* the most that a client may set; 0 for no limit */
    uint32_t statement_timeout_ms; /* likewise */
};

enum {
    MAX_SQL_BYTES = 16 * 1024 * 1024,
    MAX_STEPS = 2,
    VERDICTS_KEPT = 4
};

/* As a verdict's key: the statement has no query, and so means the same everywhere. */
#define CONFIRMED_EVERYWHERE UINT64_MAX

enum piece_kind {
    PIECE_SOURCE,        /* `length` bytes of the client's text, from `offset` */
    PIECE_ADDED,         /* `length` bytes of the template's own text, from `offset` */
    PIECE_TENANT,        /* the tenants as literals; `offset` is the enum tenant_type, and */
                         /* `length` the column's limit in characters, or 0 */
    PIECE_CLAIM,         /* the claim whose name is in the own text, as for PIECE_ADDED */
    PIECE_STAGING_TABLE, /* the name of the one for the table whose oid is `offset`: staging.h */
    PIECE_STAGED_ROWS,   /* a subquery of its rows */
    PIECE_PREPARED_NAME, /* the name that the server knows a prepared statement by */
    PIECE_CATALOG,       /* the shown rows of the system relation whose oid is `offset`, */
                         /* without the columns in the bits of `length` */
    PIECE_SHOWN_SET,     /* a test for the members of the set of shown.h whose number is `offset` */
};

struct piece {
    uint32_t kind;
    uint32_t offset;
    uint32_t length;
};

/* A statement is one step. COPY FROM has a second, its INSERT. All run in one transaction. */
enum step_role {
    STEP_MAIN,    /* its replies go to the client, the completion tag only after the last step */
    STEP_HIDDEN,  /* only an error does; these are the proxy's own */
    STEP_COUNTED, /* hidden, but its row count replaces the one in the main step's tag */
};

struct template_step {
    uint32_t role;
    uint32_t first_piece;
    uint32_t piece_count;
};

enum statement_kind {
    STATEMENT_QUERY, /* SELECT, INSERT, UPDATE, DELETE, MERGE, EXPLAIN, SHOW and the like */
    STATEMENT_COPY_TO,
    STATEMENT_COPY_FROM,
    STATEMENT_BEGIN,
    STATEMENT_COMMIT,
    STATEMENT_ROLLBACK,
    STATEMENT_SAVEPOINT,   /* `name` */
    STATEMENT_RELEASE,     /* `name` */
    STATEMENT_ROLLBACK_TO, /* `name` */
    STATEMENT_SET,         /* `name` in lower case, and `value`; "" for SET TRANSACTION */
    STATEMENT_RESET,       /* `name`, or "" for all; also SET ... TO DEFAULT */
    STATEMENT_DISCARD_ALL,
    STATEMENT_PREPARE,    /* `name`, which the pieces hold as PIECE_PREPARED_NAME */
    STATEMENT_EXECUTE,    /* the same; also EXPLAIN EXECUTE */
    STATEMENT_DEALLOCATE, /* the same, or "" for all */
    STATEMENT_DECLARE,    /* `name` */
    STATEMENT_FETCH,      /* `name`; also MOVE */
    STATEMENT_CLOSE,      /* `name`, or "" for all */
    /* `name` is the mode, and `value` has each constraint's name between newlines, or "" for all */
    STATEMENT_SET_CONSTRAINTS,
    STATEMENT_KIND_COUNT,
};

#define MODE_DEFERRED "deferred"
#define MODE_IMMEDIATE "immediate"

enum statement_flag {
    STATEMENT_WRITES = 1 << 0,
    STATEMENT_WRITES_IN_WITH = 1 << 1, /* so the tag does not count every changed row */
    /* SET, RESET or a call of set_config(), which gives `name` and `value` only for search_path. */
    STATEMENT_CHANGES_SETTINGS = 1 << 2,
    STATEMENT_LOCAL = 1 << 3,        /* the setting lasts until the transaction ends */
    STATEMENT_HOLDS_CURSOR = 1 << 4, /* DECLARE ... WITH HOLD */
    /* It may run a trigger or a listed function, draw random numbers, or take a lasting lock. */
    STATEMENT_LEAVES_STATE = 1 << 5,
    /* For parameters.h: a parameter meets a bigint, or text with a collation of its own. */
    STATEMENT_COMPARES_BIGINT_PARAMETER = 1 << 6,
    STATEMENT_COLLATES_PARAMETER = 1 << 7,
    /* Its template would show the inside of a shared view or of a listed function. */
    STATEMENT_HIDES_DEFINITIONS = 1 << 8,
    STATEMENT_EXPLAINS = 1 << 9,
    /* An operator or a cast that is newer than the snapshot could change what it means. */
    STATEMENT_NEEDS_CURRENT_CODE = 1 << 10,
    /* It draws on the generator of array_shuffle(), which only a new connection seeds afresh. */
    STATEMENT_SHUFFLES = 1 << 11,
    /* A unique key finds each row that it reads, so one plan suits all its values. */
    STATEMENT_UNIQUE_LOOKUP = 1 << 12,
    STATEMENT_RETURNS_NO_ROWS = 1 << 13, /* so no migration changes its result's columns */
    /* Whether it changes search_path is known only once it has run. The verifier finds this. */
    STATEMENT_MOVES_PATH = 1 << 14,
    /* It is safe only while no setting changes: see proxy/session/prepared/cursors.c. */
    STATEMENT_HAS_GATE = 1 << 15,
    /* It could use an unordered index: see proxy/session/settings/index_scans.c. */
    STATEMENT_NO_INDEX_SCANS = 1 << 16,
    /* Its RETURNING is only a view's CHECK OPTION, so the client must see no result. */
    STATEMENT_DISCARDS_ROWS = 1 << 20,
    /* These need what the proxy keeps of the session: currval() or lastval(), and the two views. */
    STATEMENT_READS_SEQUENCES = 1 << 21,
    STATEMENT_LISTS_PREPARED = 1 << 22,
    STATEMENT_LISTS_CURSORS = 1 << 23,
    STATEMENT_FORGETS_SEQUENCES = 1 << 24, /* DISCARD SEQUENCES or ALL */
};

/* The flags may be those of an EXPLAIN EXECUTE together with those of what it names. */
static inline bool flags_discard_rows(uint32_t flags)
{
    return flags & STATEMENT_DISCARDS_ROWS && !(flags & STATEMENT_EXPLAINS);
}

struct template_statement {
    uint32_t kind;
    uint32_t flags;
    uint32_t source_start; /* the statement in the client's text, without its semicolon */
    uint32_t source_end;
    /* These span the parameters that IN lists as numbers; both are 0 when there are none. */
    uint32_t first_listed_parameter;
    uint32_t last_listed_parameter;
    const char *name;   /* the strings are never NULL */
    const char *value;  /* of a write: the labels of its keys that can wait (deferred_keys.h) */
    const char *tables; /* each table and view that it uses, as in name_list.h */
    uint32_t step_count;
    struct template_step steps[MAX_STEPS];
    /* The verifier's last verdicts, which are never decoded. */
    struct confirmation {
        uint64_t key;            /* a hash of the circumstances, and of the values of these */
        uint64_t fixed_literals; /* as in verify/request.h */
    } confirmed[VERDICTS_KEPT];
};

/*
 * The statements run in order. If there is a refusal, it follows them as the error of the next
 * statement; a text that is refused as a whole has no statements.
 */
struct template
{
    struct template_statement *statements;
    size_t statement_count;
    struct piece *pieces;
    size_t piece_count;
    const char *added;
    size_t added_length;
    struct refusal *refusal;
    /*
     * When false, the template also holds for a text that differs only in its literals, as long as
     * each stays of its kind: a plain string, a 32-bit integer, a 64-bit integer or another number.
     * No piece then starts or ends inside a literal.
     */
    bool depends_on_literals;
    bool serves_shape;       /* the cache does use it for such texts, by way of copies */
    struct template *origin; /* of such a copy, which holds a reference to it; else NULL */
    size_t size;             /* in bytes, for bounding a cache */
    unsigned references;
};

/* Where a literal is in the client's text. */
struct source_span {
    uint32_t start;
    uint32_t end;
};

/* How many of these, which are in order, end at or before an offset. */
size_t source_spans_before(const struct source_span *spans, size_t count, uint32_t offset);

/* BEGIN, COMMIT, ROLLBACK and savepoints, which mean the same whatever the schema is. */
bool statement_controls_transaction(const struct template_statement *statement);
/* Whether it holds any other kind of statement. */
bool template_uses_schema(const struct template *template);

/* Counting is not atomic: a template stays on one thread. A new template has one reference. */
struct template *template_retain(struct template *template);
void template_release(struct template *template);

/* A copy in one allocation, whose pieces and offsets the caller may change. */
NEVER_NULL struct template *template_copy(const struct template *template);
NEVER_NULL struct template *template_of_refusal(const struct refusal *refusal);

void template_encode(const struct template *template, struct buf *out);
/* NULL unless the bytes are a well-formed template for a text of `source_length` bytes. */
MUST_CHECK struct template *template_decode(const void *bytes, size_t length, size_t source_length);
