/* What SHOW and SET have in common with current_setting() and set_config(). */
#pragma once

#include "rewrite/text/analysis.h"

/* Refuses unless tenants may read the setting. */
void settings_check_readable(const struct text *text, int32_t offset, const char *name);
/* Later statements of the same text find their tables by the new path. */
void settings_note_search_path(struct analysis *analysis, const char *path);
