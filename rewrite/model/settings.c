#include "rewrite/model/settings.h"

#include "plan/settings.h"

void settings_check_readable(const struct text *text, int32_t offset, const char *name)
{
    if (!setting_is_readable(name))
        refusal_hint(refuse(text, offset, SQLSTATE_NOT_ALLOWED, "setting",
                            "permission denied to examine \"%s\"", name),
                     "pg_settings lists the settings that you can read.");
}

void settings_note_search_path(struct analysis *analysis, const char *path)
{
    analysis->statement.name = "search_path";
    analysis->statement.value = arena_strdup(analysis->arena, path);
    analysis->next_search_path = analysis->statement.value;
}
