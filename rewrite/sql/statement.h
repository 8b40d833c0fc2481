/* The kinds of statement that are accepted. Any other is refused. */
#pragma once

#include "rewrite/sql/job.h"

/* The SQL of a statement's steps, in order. */
struct steps {
    struct {
        enum step_role role;
        const char *sql;
        bool is_own; /* made of catalog names alone, so there is nothing to verify */
    } items[PLAN_MAX_STEPS];
    size_t count;
};

/* Refuses a kind of statement that is never run. It needs no analysis, so it can be asked first. */
void statement_check_kind(const struct text *text, const Node *statement);
/* Analyses a statement and fills in the job's `statement`. With no steps, the text is the one. */
struct steps statement_analyse(struct text *text, const Node *statement);

/* Once all of the statement is known. */
void statement_check_explain(const struct text *text);

struct steps copy_analyse(struct text *text, const PgQuery__CopyStmt *copy);
#define COPY_STAGING_TABLE "_rowfence_copy"

void set_analyse(struct text *text, const PgQuery__VariableSetStmt *set);
/* READ WRITE among the modes of BEGIN or SET TRANSACTION. */
void set_check_transaction_modes(struct text *text, Node *const *modes, size_t count);
void statement_refuse_show(const struct text *text, int32_t offset, const char *name);
/* Later statements of the same text find their tables by the new path. */
void statement_note_search_path(struct job *job, const char *path);
