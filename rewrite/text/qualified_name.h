/* The name of a table, type, function or operator, and the schemas in which it is looked for. */
#pragma once

#include "rewrite/text/analysis.h"

struct qualified_name {
    const char *schema; /* NULL when it has none */
    const char *name;
};

struct qualified_name qualified_name_of(Node *const *parts, size_t count);
/* One that is written inside a string. If it is not well-formed it is "", which nothing has. */
struct qualified_name qualified_name_parse(struct analysis *analysis, const char *written);

/* The schemas in which the name is looked for, in order, and then NULL. `path` may be NULL. */
const char *qualified_name_place(const struct analysis *analysis, const struct search_path *path,
                                 struct qualified_name name, size_t index);
/* The path for the names in a text. A view's definition was printed with none. */
const struct search_path *text_search_path(const struct text *text);
/* Whether a name written with `qualifier`, which may be NULL, could mean an object of `schema`. */
bool name_may_mean(const struct analysis *analysis, const char *qualifier, const char *schema);
