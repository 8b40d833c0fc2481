#include "rewrite/text/qualified_name.h"

#include <string.h>

enum {
    NAME_BYTES = 63
};

struct qualified_name qualified_name_of(Node *const *parts, size_t count)
{
    const char *name = tree_string(parts[count - 1]);
    const char *schema = count > 1 ? tree_string(parts[count - 2]) : NULL;
    return (struct qualified_name){count > 1 && !schema ? "" : schema, name ? name : ""};
}

struct qualified_name qualified_name_parse(struct analysis *analysis, const char *written)
{
    struct search_path parts;
    if (!search_path_split_name(analysis->arena, written, &parts) || parts.count > 3 ||
        (parts.count == 3 && strcmp(parts.items[0], analysis->catalog->database) != 0))
        return (struct qualified_name){NULL, ""};
    const char *name = parts.items[parts.count - 1];
    return (struct qualified_name){parts.count > 1 ? parts.items[parts.count - 2] : NULL,
                                   arena_copy(analysis->arena, name, strnlen(name, NAME_BYTES))};
}

const char *qualified_name_place(const struct analysis *analysis, const struct search_path *path,
                                 struct qualified_name name, size_t index)
{
    if (!index)
        return name.schema ? name.schema : "pg_catalog";
    if (name.schema || !path || index > path->count)
        return NULL;
    const char *place = path->items[index - 1];
    return strcmp(place, SEARCH_PATH_USER) == 0 ? analysis->catalog->role : place;
}

const struct search_path *text_search_path(const struct text *text)
{
    return text->view ? NULL : text->analysis->search_path;
}

/* Every schema that the path could hold counts, so that nothing rests on knowing the path. */
bool name_may_mean(const struct analysis *analysis, const char *qualifier, const char *schema)
{
    if (qualifier)
        return strcmp(qualifier, schema) == 0;
    const struct schema *entry = catalog_schema(analysis->catalog, schema);
    return entry && entry->searchable;
}
