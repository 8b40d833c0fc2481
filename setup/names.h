/* Reads the words in a table's or a column's name, in snake case or camel case. */
#pragma once

#include "common/arena.h"

/* In lower case, with one space between them: `parentAPIKey` gives "parent api key". */
NEVER_NULL const char *name_words(struct arena *arena, const char *name);
/* For comparing names: the same without spaces, and with one spelling of "organization". */
NEVER_NULL const char *name_joined(struct arena *arena, const char *name);
/* What a key's name points to: `projectId` gives "project". NULL if it is no key's name. */
const char *name_key_stem(struct arena *arena, const char *name);

/* Each takes the result of name_words(), and a set whose phrases have `_` between their words. */
bool name_has(const char *words, const char *phrases);
bool name_ends_with(const char *words, const char *phrases);
