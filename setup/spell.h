/* Writes a catalog's names as SQL and as YAML. */
#pragma once

#include "policy/predicate.h"

/* As SQL, always quoted. */
NEVER_NULL const char *spell_name(struct arena *arena, const char *name);
/* For people to read and edit: `is_x` and `x_id` are no keywords, so they need no quotes. */
NEVER_NULL const char *spell_name_plainly(struct arena *arena, const char *name);
NEVER_NULL const char *spell_relation(struct arena *arena, const struct relation *relation);
NEVER_NULL const char *spell_columns(struct arena *arena, const struct column *const *columns,
                                     size_t count);
/* For keys. A whole predicate also needs `tenants` and `new_alias`. */
struct dialect spell_dialect(struct arena *arena, const struct catalog *catalog);

/* As a YAML value that stays on one line, in quotes if it has to be. */
NEVER_NULL const char *spell_yaml(struct arena *arena, const char *text);
/* As an entry of `tables`, on one line. */
NEVER_NULL const char *spell_rule(struct arena *arena, const struct table_rule *rule,
                                  struct policy_names accepted);
/* Any text, so that it stays within a YAML comment. */
NEVER_NULL const char *spell_comment(struct arena *arena, const char *text);
