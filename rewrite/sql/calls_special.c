/* The built-ins that name a setting, a sequence or a type, allowed by what they are given. */
#include <string.h>
#include <strings.h>

#include "common/words.h"
#include "rewrite/settings.h"
#include "rewrite/sql/calls.h"
#include "rewrite/sql/discovery/names.h"
#include "rewrite/sql/edits.h"
#include "rewrite/sql/statement.h"
#include "rewrite/sql/tables.h"

enum {
    TRIAL_CASTS_SINCE = 160000
};

/* The string under any casts to text, or NULL. */
static const char *literal_in(const Node *node)
{
    while (NODE_IS(node, TYPE_CAST)) {
        const PgQuery__TypeName *type = node->type_cast->type_name;
        if (type->n_typmods || type->n_array_bounds ||
            !words_contain("text varchar regclass", tree_string(type->names[type->n_names - 1])))
            return NULL;
        node = node->type_cast->arg;
    }
    return tree_string_literal(node);
}

static const char *first_literal(const struct text *text, const PgQuery__FuncCall *call,
                                 const char *name)
{
    const char *literal = call->n_args ? literal_in(call->args[0]) : NULL;
    text->job->depends_on_literals = true;
    if (!literal)
        refusal_hint(refuse(text, call->location, SQLSTATE_NOT_ALLOWED, "function",
                            "the first argument of %s must be a string literal", name),
                     "Write the name in quotes, not as a parameter or an expression.");
    return literal;
}

/* A name that is only known at run time is looked up among the readable ones. */
static void check_current_setting(struct text *text, const PgQuery__FuncCall *call)
{
    struct job *job = text->job;
    const char *name = call->n_args ? literal_in(call->args[0]) : NULL;
    if (name) {
        job->depends_on_literals = true;
        if (!setting_is_readable(name))
            statement_refuse_show(text, call->location, name);
    } else if (call->n_args) {
        struct buf readable = {0};
        settings_list_readable(&readable);
        const char *names =
            job_printf(job, "pg_catalog.string_to_array('%s', ' ')", job_take(job, &readable));
        edit_wrap(text, calls_argument_range(text, call, 0),
                  job_printf(job, "(%s)[pg_catalog.array_position(%s, pg_catalog.lower(CAST(",
                             names, names),
                  " AS pg_catalog.text)))]");
    }
}

/* The server parses the value, so the limit is applied to what it made of it. */
static void clamp_lock_timeout(struct text *text, const PgQuery__FuncCall *call)
{
    uint32_t limit = text->job->request->lock_timeout_ms;
    edit_wrap(text, calls_argument_range(text, call, 1),
              job_printf(text->job,
                         "(SELECT CASE WHEN pg_catalog.set_config('lock_timeout', v, true) <> '0' "
                         "AND CAST(pg_catalog.current_setting('lock_timeout') AS interval) "
                         "<= interval '%u ms' THEN v ELSE '%u' END FROM (SELECT CAST(",
                         limit, limit),
              " AS pg_catalog.text) OFFSET 0) AS asked (v))");
}

static void check_set_config(struct text *text, const PgQuery__FuncCall *call)
{
    struct job *job = text->job;
    const char *name = first_literal(text, call, "set_config");
    if (!name || call->n_args != 3)
        return;
    job->calls_set_config = true;
    job->statement.flags |= STATEMENT_CHANGES_SETTINGS;
    const char *value = tree_string_literal(call->args[1]);
    struct refusal refusal;
    AUTO_BUF struct buf to_send = {0};
    /* The proxy has to see these change, or has to act when they do. */
    if (strcasecmp(name, "client_encoding") == 0 || !setting_is_changeable(name)) {
        setting_refuse_change(name, &refusal);
        refuse_as(text, call->location, &refusal);
    } else if (setting_takes_any_value(job->request, name)) {
        return;
    } else if (!value && strcasecmp(name, "lock_timeout") == 0) {
        clamp_lock_timeout(text, call);
    } else if (!value) {
        refusal_hint(refuse(text, call->location, SQLSTATE_NOT_ALLOWED, "setting",
                            "the value for %s must be a string literal", name),
                     "Write the value in quotes, or use SET.");
    } else if (!setting_check(job->rewriter->ruleset, job->request, name, value, &to_send,
                              &refusal)) {
        refuse_as(text, call->location, &refusal);
    } else {
        edit_replace(text, calls_argument_range(text, call, 1),
                     sql_literal(job, buf_text(&to_send)));
        if (strcasecmp(name, "search_path") == 0)
            statement_note_search_path(job, buf_text(&to_send));
    }
}

/* pg_get_serial_sequence('orders', 'id') */
static bool is_sequence_of_own_table(struct job *job, const Node *node)
{
    const PgQuery__FuncCall *call = NODE_IS(node, FUNC_CALL) ? node->func_call : NULL;
    if (!call || !call->n_args ||
        strcmp(tree_string(call->funcname[call->n_funcname - 1]), "pg_get_serial_sequence") != 0)
        return false;
    job->depends_on_literals = true;
    const char *written = literal_in(call->args[0]);
    const struct relation *table = written ? tables_find_by_text(job, written) : NULL;
    return table && (table->access == ACCESS_TENANT || table->access == ACCESS_THROUGH);
}

static void check_sequence_call(struct text *text, const PgQuery__FuncCall *call, const char *name)
{
    struct job *job = text->job;
    if (strcmp(name, "nextval") == 0) {
        require_write(text, call->location, "nextval()");
        job->statement.flags |= STATEMENT_WRITES;
    }
    if (call->n_args == 1 && is_sequence_of_own_table(job, call->args[0]))
        return;

    const char *written = first_literal(text, call, name);
    const struct relation *sequence = written ? tables_find_by_text(job, written) : NULL;
    if (written && (!sequence || sequence->access != ACCESS_SEQUENCE))
        refuse(text, tree_location(tree_unwrap(&call->args[0]->base)), "42P01",
               RULE_NAME_UNKNOWN_TABLE, "relation \"%s\" does not exist", written);
    else if (sequence && !NODE_IS(call->args[0], TYPE_CAST))
        edit_replace(text, calls_argument_range(text, call, 0),
                     sql_literal(job, sql_relation(job, sequence)));
}

/* Whether the type's input function runs no code of the database's own, and looks up no name. */
static bool is_read_plainly(const struct catalog *catalog, const struct type *type)
{
    if (type->element && type->kind == 'b')
        return is_read_plainly(catalog, catalog_type_by_id(catalog, type->element));
    /* Of several types of one name, the server might find a hidden one. */
    if (type->id >= FIRST_USER_OID)
        return type->kind == 'e' && catalog_types(catalog, type->name) == type &&
               !type->next_of_name;
    return type->kind != 'p' && !type->relation && strncmp(type->name, "reg", 3) != 0 &&
           type->id != TYPE_ACLITEM;
}

/* pg_input_is_valid(text, 'integer') tries a cast. */
static void check_trial_cast(struct text *text, const PgQuery__FuncCall *call, const char *name)
{
    struct job *job = text->job;
    const char *written = call->n_args == 2 ? tree_string_literal(call->args[1]) : NULL;
    const struct type *type =
        written ? catalog_type_by_id(job->catalog, naming_find("regtype")->find(text, written))
                : NULL;
    job->depends_on_literals = true;
    if (!type || !is_read_plainly(job->catalog, type))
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
             level->text->job->catalog->server_version >= TRIAL_CASTS_SINCE)
        check_trial_cast(level->text, call, name);
    else
        return false;
    return true;
}
