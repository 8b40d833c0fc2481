#include "runner/path.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

const char *path_below(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    if (strncmp(path, folder, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return path + length;
}

char *path_join(struct arena *arena, const char *folder, const char *path)
{
    char *whole = arena_printf(arena, "%s/%s", path[0] == '/' ? "" : folder, path);
    char *tidy = arena_alloc(arena, strlen(whole) + 2, 1);
    size_t length = 0;
    for (const char *part; (part = strsep(&whole, "/"));) {
        if (strcmp(part, "..") == 0) {
            while (length > 0 && tidy[--length] != '/')
                continue;
        } else if (part[0] && strcmp(part, ".") != 0) {
            tidy[length++] = '/';
            length = (size_t)(stpcpy(tidy + length, part) - tidy);
        }
    }
    if (length == 0)
        tidy[length++] = '/';
    tidy[length] = '\0';
    return tidy;
}

const char *path_real(struct arena *arena, const char *path)
{
    char real[PATH_MAX];
    return realpath(path, real) ? arena_strdup(arena, real) : NULL;
}

const char *path_next(struct arena *arena, const char **list)
{
    *list += strspn(*list, ":");
    size_t length = strcspn(*list, ":");
    const char *item = length ? arena_copy(arena, *list, length) : NULL;
    *list += length;
    return item;
}
