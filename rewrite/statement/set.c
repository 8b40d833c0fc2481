#include "rewrite/statement/set.h"

#include <ctype.h>
#include <string.h>

#include "common/words.h"
#include "plan/settings.h"
#include "rewrite/analyse/expression.h"
#include "rewrite/model/facts.h"
#include "rewrite/model/settings.h"
#include "rewrite/text/literals.h"
#include "rewrite/text/sql.h"

static void refuse_read_write(const struct text *text, int32_t offset)
{
    struct refusal refusal;
    setting_refuse_read_write(&refusal);
    refuse_as(text, offset, &refusal);
}

void set_check_transaction_modes(struct text *text, Node *const *modes, size_t count)
{
    for (size_t i = 0; i < count && !text->analysis->request->may_write; i++) {
        const PgQuery__DefElem *mode = modes[i]->def_elem;
        const char *value = literal_text(text, mode->arg);
        if (strcmp(mode->defname, "transaction_read_only") == 0 &&
            (!value || strcmp(value, "1") != 0))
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
        const char *part = literal_text(text, argument);
        if (!part)
            refuse_not_understood(text, "a setting's value is not a literal");
        else if (are_names)
            search_path_add(&value, part);
        else
            buf_printf(&value, "%s%s", i ? ", " : "", part);
    }
    return sql_take(text->analysis, &value);
}

static void set_value(struct text *text, const PgQuery__VariableSetStmt *set, const char *name)
{
    struct analysis *analysis = text->analysis;
    bool is_path = strcmp(name, "search_path") == 0;
    const char *asked = value_of(text, set, is_path);
    struct refusal refusal;
    struct buf allowed = {0};
    if (!setting_check(analysis->rewriter->ruleset, analysis->request, name, asked, &allowed,
                       &refusal))
        refuse_as(text, NO_POSITION, &refusal);
    const char *value = analysis->statement.value = sql_take(analysis, &allowed);
    /* The verifier reads a value that matters only in this one spelling. */
    if (!setting_takes_any_value(analysis->request, name))
        FACT(text, CHECKED_SETTING, text->range);
    if (is_path)
        settings_note_search_path(analysis, value);
}

static void reset_value(struct text *text, const char *name)
{
    struct analysis *analysis = text->analysis;
    struct refusal refusal;
    analysis->statement.kind = STATEMENT_RESET;
    /* A pool's reset may name the role, which has never changed. */
    if (*name && !setting_is_changeable(name) &&
        !words_contain("role session_authorization", name)) {
        setting_refuse_change(name, &refusal);
        refuse_as(text, NO_POSITION, &refusal);
    }
    if (!analysis->request->may_write && strcmp(name, "transaction_read_only") == 0)
        refuse_read_write(text, NO_POSITION);
    if (!*name || strcmp(name, "search_path") == 0)
        analysis->next_search_path = analysis->rewriter->ruleset->search_path;
}

void set_analyse(struct text *text, const PgQuery__VariableSetStmt *set)
{
    struct analysis *analysis = text->analysis;
    char *name = arena_strdup(analysis->arena, set->name);
    for (char *c = name; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    analysis->statement.kind = STATEMENT_SET;
    analysis->statement.name = name;
    analysis->statement.flags |= STATEMENT_CHANGES_SETTINGS | (set->is_local ? STATEMENT_LOCAL : 0);

    struct refusal refusal;
    if (set->kind == PG_QUERY__VARIABLE_SET_KIND__VAR_SET_VALUE) {
        set_value(text, set, name);
    } else if (set->kind == PG_QUERY__VARIABLE_SET_KIND__VAR_SET_DEFAULT ||
               set->kind >= PG_QUERY__VARIABLE_SET_KIND__VAR_RESET) {
        reset_value(text, name);
    } else if (set->kind == PG_QUERY__VARIABLE_SET_KIND__VAR_SET_MULTI &&
               strcmp(name, "transaction snapshot") != 0) {
        analysis->statement.name = "";
        analysis->statement.flags |= strcmp(name, "transaction") == 0 ? STATEMENT_LOCAL : 0;
        set_check_transaction_modes(text, set->args, set->n_args);
    } else {
        setting_refuse_change(name, &refusal);
        refuse_as(text, NO_POSITION, &refusal);
    }
}
