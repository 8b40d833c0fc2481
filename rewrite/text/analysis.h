/*
 * The state of rewriting one statement. docs/rewriting.md explains what is added.
 *
 * Rewriting has three phases. Analysis resolves every name as the server will, refuses what is not
 * allowed, and learns which conditions can fail. Protection then decides on filters, guards and
 * fences. Both record edits, which are last spliced into the client's own text and verified.
 *
 * The first refusal sticks. Later calls carry on harmlessly, so callers need not test after each.
 */
#pragma once

#include "common/buf.h"
#include "parser/parser.h"
#include "plan/template.h"
#include "policy/ruleset.h"
#include "policy/search_path.h"

enum {
    MAX_TREE_DEPTH = 10000,
    MAX_VIEW_EXPANSIONS = 2000,
    MAX_REWRITTEN_BYTES = 4 * MAX_SQL_BYTES,
};

/* Tokens, from `first` up to but not including `end`. */
struct range {
    size_t first;
    size_t end;
};

/* One token. */
static inline struct range range_at(size_t index)
{
    return (struct range){index, index + 1};
}

struct edit;
struct fact;
struct reference;

/* One piece of SQL under analysis: the client's statement, or one use of a view's definition. */
struct text {
    struct analysis *analysis;
    const struct parsed *parsed;
    struct range range;
    size_t number;               /* among the analysis's texts */
    const struct relation *view; /* NULL for the client's text */
    int32_t view_offset;         /* where the client's text leads to this view */
    const char *name_prefix;     /* that no name in the text starts with */
    LIST_OF(struct fact) facts;
    size_t placed_facts; /* those of them that a copy of their tokens would lack */
    LIST_OF(struct edit) edits;
    LIST_OF(const Message *) to_analyse; /* the nodes that could reach data or run code */
    LIST_OF(const Message *) analysed;
    LIST_OF(const char *) modified_tables; /* named by an UPDATE, DELETE, MERGE or upsert */
};

/* Where a part of a text in which views have been expanded comes from. */
struct origin {
    size_t start;
    struct piece piece; /* PIECE_SOURCE or PIECE_ADDED */
};

struct rewriter {
    const struct ruleset *ruleset;
    struct arena arena;
    struct map parsed_queries; /* a text from the catalog to its struct parsed */
    struct map usable_views;   /* a view's oid to a bool */
    struct map parts_by_name;  /* filled when a statement first names an index or a role */
};

struct analysis {
    struct rewriter *rewriter;
    const struct catalog *catalog;
    const struct rewrite_request *request;
    struct arena *arena;
    struct search_path *search_path;
    const char *next_search_path; /* when this statement changes it */

    bool refused;
    struct refusal refusal;
    bool depends_on_literals;
    struct template_statement statement;
    LIST_OF(const struct relation *) relations;

    /* For writes through views, which emit/writes_view.c turns into a new first text. */
    LIST_OF(struct write *) view_writes;
    LIST_OF(struct reference) references;
    LIST_OF(const char *) cascading_aliases;
    LIST_OF(struct origin) origins; /* none while the first text is the client's own */

    LIST_OF(struct text *) texts;
    LIST_OF(struct level *) levels;
    LIST_OF(struct condition *) conditions;
    LIST_OF(oid) user_types; /* that a value in the statement may have */
    unsigned clock;          /* orders joins and conditions */
    unsigned names_made;
    bool has_whole_row; /* among the column references so far */
    bool calls_set_config;
    bool varies_between_fetches;  /* a stable function that it calls, even if no setting changes */
    LIST_OF(uint32_t) parameters; /* the number at each use of one */
    LIST_OF(oid) parameter_types; /* that a use could give to one */
    bool has_shared_view;
    size_t magnitude;       /* grows by the powers of ten of the rows that each source may have */
    bool has_dear_subquery; /* that may run for each row, and reads more than one plain table */
    size_t equalities;      /* between columns, and subqueries that can become joins */
    size_t early_failures;  /* expressions that can fail before the last join has been made */
};

/*
 * Refuses the statement, pointing at a byte offset of `text`, or at NO_POSITION. Returns the
 * refusal for adding a hint; after the first, a spare one that no one reads.
 */
NEVER_NULL PRINTF_LIKE(5, 6) struct refusal *refuse(const struct text *text, int32_t offset,
                                                    const char *sqlstate, const char *rule,
                                                    const char *format, ...);
/* Takes over a refusal that a check outside the rewriter made. */
void refuse_as(const struct text *text, int32_t offset, const struct refusal *refusal);
/* For a statement whose tokens or tree are not as expected: a fault of the rewriter's own. */
void refuse_not_understood(const struct text *text, const char *what);
/* Refuses, and returns false, when the token is read-only. */
bool require_write(const struct text *text, int32_t offset, const char *action);

/* A SELECT that comes from the catalog, parsed once for all statements. NULL if it is none. */
const struct parsed *analysis_parse_query(struct analysis *analysis, const char *sql);
/* The part that holds this byte of the first text. There must be origins. */
NEVER_NULL const struct origin *analysis_origin(const struct analysis *analysis, size_t offset);
void analysis_note_relation(struct analysis *analysis, const struct relation *relation);
void analysis_note_type(struct analysis *analysis, oid type);
/* Whether a value of the statement may have this type. Any built-in one may. */
bool analysis_has_type(const struct analysis *analysis, oid type);
