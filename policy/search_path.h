/* The text of the search_path setting. */
#pragma once

#include "common/arena.h"
#include "common/buf.h"

#define SEARCH_PATH_USER "$user"

struct search_path {
    const char **items;
    size_t count;
};

/* Splits as the server does: at commas, folding what is not in double quotes. */
MUST_CHECK bool search_path_parse(struct arena *arena, const char *text, struct search_path *path);
/* Splits a qualified name that is written inside a string, which differs only in its dots. */
MUST_CHECK bool search_path_split_name(struct arena *arena, const char *text,
                                       struct search_path *parts);
/* Appends a schema to the text, quoted if it has to be. */
void search_path_add(struct buf *text, const char *schema);
