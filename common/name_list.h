/*
 * A list of qualified names in one string: a schema, a NUL, a name and a NUL for each, and then one
 * more NUL. A name may hold any other byte. The empty list is "".
 */
#pragma once

#include <string.h>

/* `list` is not empty, and starts with the schema. */
static inline const char *name_list_name(const char *list)
{
    return list + strlen(list) + 1;
}

static inline const char *name_list_rest(const char *list)
{
    return name_list_name(name_list_name(list));
}

/* With its last NUL. */
static inline size_t name_list_size(const char *list)
{
    const char *end = list;
    while (*end)
        end = name_list_rest(end);
    return (size_t)(end - list) + 1;
}
