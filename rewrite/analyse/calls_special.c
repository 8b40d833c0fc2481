#include "rewrite/analyse/calls_special.h"

#include <string.h>
#include <strings.h>

#include "common/words.h"
#include "plan/settings.h"
#include "policy/object_functions.h"
#include "policy/ownership.h"
#include "rewrite/analyse/tables.h"
#include "rewrite/catalogs/names.h"
#include "rewrite/model/facts.h"
#include "rewrite/model/settings.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/literals.h"
#include "rewrite/text/sql.h"

enum {
    TRIAL_CASTS_SINCE = 160000
};

/* The string under any casts to text, or NULL. */
static const char *literal_in(const struct text *text, const Node *node)
{
    while (NODE_IS(node, TYPE_CAST)) {
        const PgQuery__TypeName *type = node->type_cast->type_name;
        if (type->n_typmods || type->n_array_bounds ||
            !words_contain("text varchar regclass", tree_string(type->names[type->n_names - 1])))
            return NULL;
        node = node->type_cast->arg;
    }
    return literal_string(text, node);
}

static const char *first_literal(const struct text *text, const PgQuery__FuncCall *call,
                                 const char *name)
{
    const char *literal = call->n_args ? literal_in(text, call->args[0]) : NULL;
    if (!literal)
        refusal_hint(refuse(text, call->location, SQLSTATE_NOT_ALLOWED, "function",
                            "the first argument of %s must be a string literal", name),
                     "Write the name in quotes, not as a parameter or an expression.");
    return literal;
}

/* A name that is only known at run time is looked up among the readable ones. */
static void check_current_setting(struct text *text, const PgQuery__FuncCall *call)
{
    const char *name = call->n_args ? literal_in(text, call->args[0]) : NULL;
    if (name)
        settings_check_readable(text, call->location, name);
    else if (call->n_args)
        FACT(text, SETTING_NAME, layout_argument(text, call, 0));
}

static void check_set_config(struct text *text, const PgQuery__FuncCall *call)
{
    struct analysis *analysis = text->analysis;
    const char *name = first_literal(text, call, "set_config");
    if (!name || call->n_args != 3)
        return;
    analysis->calls_set_config = true;
    analysis->statement.flags |= STATEMENT_CHANGES_SETTINGS;
    const char *value = literal_string(text, call->args[1]);
    struct refusal refusal;
    AUTO_BUF struct buf to_send = {0};
    /* The proxy has to see these change, or has to act when they do. */
    if (strcasecmp(name, "client_encoding") == 0 || !setting_is_changeable(name)) {
        setting_refuse_change(name, &refusal);
        refuse_as(text, call->location, &refusal);
    } else if (setting_takes_any_value(analysis->request, name)) {
        return;
    } else if (!value && setting_time_limit_ms(analysis->request, name)) {
        FACT(text, TIMEOUT, layout_argument(text, call, 1), .name = name);
    } else if (!value) {
        refusal_hint(refuse(text, call->location, SQLSTATE_NOT_ALLOWED, "setting",
                            "the value for %s must be a string literal", name),
                     "Write the value in quotes, or use SET.");
    } else if (!setting_check(analysis->rewriter->ruleset, analysis->request, name, value, &to_send,
                              &refusal)) {
        refuse_as(text, call->location, &refusal);
    } else {
        FACT(text, CHECKED_VALUE, layout_argument(text, call, 1),
             .name = arena_strdup(analysis->arena, buf_text(&to_send)));
        if (strcasecmp(name, "search_path") == 0)
            settings_note_search_path(analysis, buf_text(&to_send));
    }
}

/* pg_get_serial_sequence('orders', 'id') */
static bool is_sequence_of_own_table(const struct text *text, const Node *node)
{
    const PgQuery__FuncCall *call = NODE_IS(node, FUNC_CALL) ? node->func_call : NULL;
    if (!call || !call->n_args ||
        strcmp(tree_string(call->funcname[call->n_funcname - 1]), "pg_get_serial_sequence") != 0)
        return false;
    const char *written = literal_in(text, call->args[0]);
    const struct relation *table = written ? tables_find_by_text(text->analysis, written) : NULL;
    return table && relation_is_owned(table) && !table->conceals_sequence;
}

/* The whole first argument becomes a literal, so what was noted about its casts is dropped. */
static void replace_argument(struct text *text, const PgQuery__FuncCall *call, const char *value)
{
    struct range range = layout_argument(text, call, 0);
    while (text->facts.count &&
           text->facts.items[text->facts.count - 1].range.first >= range.first &&
           text->facts.items[text->facts.count - 1].range.end <= range.end)
        text->facts.count--;
    FACT(text, CHECKED_VALUE, range, .name = value);
}

static void check_sequence_call(struct text *text, const PgQuery__FuncCall *call, const char *name)
{
    struct analysis *analysis = text->analysis;
    if (strcmp(name, "nextval") == 0) {
        require_write(text, call->location, "nextval()");
        analysis->statement.flags |= STATEMENT_WRITES;
    }
    if (call->n_args == 1 && is_sequence_of_own_table(text, call->args[0]))
        return;

    const char *written = first_literal(text, call, name);
    const struct relation *sequence = written ? tables_find_by_text(analysis, written) : NULL;
    if (written && (!sequence || sequence->access != ACCESS_SEQUENCE))
        refuse(text, tree_location(tree_unwrap(&call->args[0]->base)), "42P01",
               RULE_NAME_UNKNOWN_TABLE, "relation \"%s\" does not exist", written);
    else if (sequence)
        replace_argument(text, call, sql_relation(analysis, sequence));
}

/* pg_input_is_valid(text, 'integer') tries a cast. */
static void check_trial_cast(struct text *text, const PgQuery__FuncCall *call, const char *name)
{
    struct analysis *analysis = text->analysis;
    const char *written = call->n_args == 2 ? literal_string(text, call->args[1]) : NULL;
    const struct type *type =
        written ? catalog_type_by_id(analysis->catalog, naming_find("regtype")->find(text, written))
                : NULL;
    if (!type || !type_is_read_plainly(analysis->catalog, type))
        refusal_hint(refuse(text, call->location, SQLSTATE_NOT_ALLOWED, "function",
                            "%s cannot be used with this type", name),
                     "Name an ordinary built-in type or an enum, in a string literal.");
}

bool calls_check_special(struct level *level, const PgQuery__FuncCall *call, const char *name)
{
    if (strcmp(name, "current_setting") == 0)
        check_current_setting(level->text, call);
    else if (strcmp(name, "set_config") == 0)
        check_set_config(level->text, call);
    else if (words_contain("nextval currval", name))
        check_sequence_call(level->text, call, name);
    else if (words_contain("pg_input_is_valid pg_input_error_info", name) &&
             level->text->analysis->catalog->server_version >= TRIAL_CASTS_SINCE)
        check_trial_cast(level->text, call, name);
    else
        return false;
    return true;
}
