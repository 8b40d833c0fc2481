#include "rewrite/analyse/calls_special.h"

#include <string.h>
#include <strings.h>

#include "common/words.h"
#include "plan/settings.h"
#include "policy/object_functions.h"
#include "rewrite/catalogs/names.h"
#include "rewrite/model/facts.h"
#include "rewrite/model/settings.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/literals.h"

enum {
    TRIAL_CASTS_SINCE = 160000
};

/* A name that is only known at run time is looked up among the readable ones. */
static void check_current_setting(struct text *text, const PgQuery__FuncCall *call)
{
    const char *name = call->n_args ? literal_under_casts(text, call->args[0]) : NULL;
    text->analysis->varies_between_fetches |= setting_moves_by_itself(name);
    if (name)
        settings_check_readable(text, call->location, name);
    else if (call->n_args)
        FACT(text, SETTING_NAME, layout_argument(text, call, 0));
}

static void check_set_config(struct text *text, const PgQuery__FuncCall *call)
{
    struct analysis *analysis = text->analysis;
    const char *name = call->n_args ? literal_under_casts(text, call->args[0]) : NULL;
    if (!name)
        refusal_hint(refuse(text, call->location, SQLSTATE_NOT_ALLOWED, "function",
                            "the first argument of set_config must be a string literal"),
                     "Write the name in quotes, not as a parameter or an expression.");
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
    else if (words_contain("pg_input_is_valid pg_input_error_info", name) &&
             level->text->analysis->catalog->server_version >= TRIAL_CASTS_SINCE)
        check_trial_cast(level->text, call, name);
    else
        return false;
    return true;
}
