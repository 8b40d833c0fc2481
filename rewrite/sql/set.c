/* SET and RESET. rewrite/settings.c has the rules. */
#include <ctype.h>
#include <string.h>

#include "common/words.h"
#include "rewrite/settings.h"
#include "rewrite/sql/edits.h"
#include "rewrite/sql/expression.h"
#include "rewrite/sql/statement.h"

void statement_refuse_show(const struct text *text, int32_t offset, const char *name)
{
    refusal_hint(refuse(text, offset, SQLSTATE_NOT_ALLOWED, "setting",
                        "permission denied to examine \"%s\"", name),
                 "pg_settings lists the settings that you can read.");
}

void statement_note_search_path(struct job *job, const char *path)
{
    job->statement.name = "search_path";
    job->statement.value = arena_strdup(job->arena, path);
    job->next_search_path = job->statement.value;
}

static void refuse_read_write(const struct text *text, int32_t offset)
{
    struct refusal refusal;
    setting_refuse_read_write(&refusal);
    refuse_as(text, offset, &refusal);
}

void set_check_transaction_modes(struct text *text, Node *const *modes, size_t count)
{
    for (size_t i = 0; i < count && !text->job->request->may_write; i++) {
        const PgQuery__DefElem *mode = modes[i]->def_elem;
        bool read_only = NODE_IS(mode->arg, A_CONST) &&
                         mode->arg->a_const->val_case == PG_QUERY__A__CONST__VAL_IVAL &&
                         mode->arg->a_const->ival->ival;
        if (strcmp(mode->defname, "transaction_read_only") == 0 && !read_only)
            refuse_read_write(text, mode->location);
    }
}

/* The arguments as one text, as the server joins them. */
static const char *value_of(struct text *text, const PgQuery__VariableSetStmt *set, bool are_names)
{
    struct buf value = {0};
    for (size_t i = 0; i < set->n_args; i++) {
        const Node *argument = set->args[i];
        expression(level_new(text, NULL), argument);
        /* SET TIME ZONE INTERVAL '…' */
        if (NODE_IS(argument, TYPE_CAST))
            argument = argument->type_cast->arg;
        const PgQuery__AConst *literal = NODE_IS(argument, A_CONST) ? argument->a_const : NULL;
        const char *part = tree_string_literal(argument);
        if (literal && literal->val_case == PG_QUERY__A__CONST__VAL_IVAL)
            part = job_printf(text->job, "%d", literal->ival->ival);
        else if (literal && literal->val_case == PG_QUERY__A__CONST__VAL_FVAL)
            part = literal->fval->fval;
        if (!part)
            refuse_not_understood(text, "a setting's value is not a literal");
        else if (are_names)
            search_path_add(&value, part);
        else
            buf_printf(&value, "%s%s", i ? ", " : "", part);
    }
    return job_take(text->job, &value);
}

static const char *as_arguments(struct job *job, const char *value, bool are_names)
{
    struct search_path names;
    if (!are_names || !search_path_parse(job->arena, value, &names) || !names.count)
        return sql_literal(job, value);
    struct buf list = {0};
    for (size_t i = 0; i < names.count; i++)
        buf_printf(&list, "%s%s", i ? ", " : "", sql_literal(job, names.items[i]));
    return job_take(job, &list);
}

static void set_value(struct text *text, const PgQuery__VariableSetStmt *set, const char *name)
{
    struct job *job = text->job;
    bool is_path = strcmp(name, "search_path") == 0;
    const char *asked = value_of(text, set, is_path);
    struct refusal refusal;
    struct buf allowed = {0};
    if (!setting_check(job->rewriter->ruleset, job->request, name, asked, &allowed, &refusal))
        refuse_as(text, NO_POSITION, &refusal);
    const char *value = job->statement.value = job_take(job, &allowed);
    if (strcmp(value, asked) != 0)
        edit_replace(text, text->range,
                     job_printf(job, "SET %s%s TO %s", set->is_local ? "LOCAL " : "",
                                sql_name(job, name), as_arguments(job, value, is_path)));
    if (is_path)
        statement_note_search_path(job, value);
}

static void reset_value(struct text *text, const char *name)
{
    struct job *job = text->job;
    struct refusal refusal;
    job->statement.kind = STATEMENT_RESET;
    /* A pool's reset may name the role, which has never changed. */
    if (*name && !setting_is_changeable(name) &&
        !words_contain("role session_authorization", name)) {
        setting_refuse_change(name, &refusal);
        refuse_as(text, NO_POSITION, &refusal);
    }
    if (!job->request->may_write && strcmp(name, "transaction_read_only") == 0)
        refuse_read_write(text, NO_POSITION);
    if (!*name || strcmp(name, "search_path") == 0)
        job->next_search_path = job->rewriter->ruleset->search_path;
}

void set_analyse(struct text *text, const PgQuery__VariableSetStmt *set)
{
    struct job *job = text->job;
    char *name = arena_strdup(job->arena, set->name);
    for (char *c = name; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    job->statement.kind = STATEMENT_SET;
    job->statement.name = name;
    job->statement.flags |= STATEMENT_CHANGES_SETTINGS | (set->is_local ? STATEMENT_LOCAL : 0);

    struct refusal refusal;
    if (set->kind == PG_QUERY__VARIABLE_SET_KIND__VAR_SET_VALUE) {
        set_value(text, set, name);
    } else if (set->kind == PG_QUERY__VARIABLE_SET_KIND__VAR_SET_DEFAULT ||
               set->kind >= PG_QUERY__VARIABLE_SET_KIND__VAR_RESET) {
        reset_value(text, name);
    } else if (set->kind == PG_QUERY__VARIABLE_SET_KIND__VAR_SET_MULTI &&
               strcmp(name, "transaction snapshot") != 0) {
        job->statement.name = "";
        job->statement.flags |= strcmp(name, "transaction") == 0 ? STATEMENT_LOCAL : 0;
        set_check_transaction_modes(text, set->args, set->n_args);
    } else {
        setting_refuse_change(name, &refusal);
        refuse_as(text, NO_POSITION, &refusal);
    }
}
