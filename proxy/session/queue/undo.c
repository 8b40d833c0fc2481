/*
 * A pipeline uses the name of a statement or portal before the server has accepted it. So each
 * change takes effect at once, and is undone if its request fails or is skipped.
 */
#include <stdlib.h>

#include "proxy/session/queue/queue.h"

struct change {
    struct change *earlier;
    struct map *map;
    void (*release)(void *value);
    bool whole;
    struct map all_before; /* when `whole` */
    void *before;
    size_t length;
    char name[NAME_SIZE];
};

static void *replace(struct map *map, const char *name, size_t length, void *value)
{
    return value ? map_put(map, name, length, value) : map_remove(map, name, length);
}

static struct change *add_change(struct reply *reply, struct map *map, void (*release)(void *))
{
    struct change *change = xmalloc(sizeof *change);
    *change = (struct change){.earlier = reply->changes, .map = map, .release = release};
    reply->changes = change;
    return change;
}

void undo_set(struct reply *reply, struct map *map, void (*release)(void *), const char *name,
              void *value)
{
    struct change *change = add_change(reply, map, release);
    change->length = name_length(name);
    memcpy(change->name, name, change->length);
    change->before = replace(map, name, change->length, value);
}

void undo_clear(struct reply *reply, struct map *map, void (*release)(void *))
{
    struct change *change = add_change(reply, map, release);
    change->whole = true;
    change->all_before = *map;
    *map = (struct map){0};
}

static void undo(struct change *change)
{
    if (change->whole) {
        struct map after = *change->map;
        *change->map = change->all_before;
        change->all_before = after;
    } else {
        change->before = replace(change->map, change->name, change->length, change->before);
    }
}

void undo_settle(struct reply *reply, bool completed)
{
    while (reply->changes) {
        struct change *change = reply->changes;
        reply->changes = change->earlier;
        if (!completed)
            undo(change);
        map_free(&change->all_before, change->release);
        change->release(change->before);
        free(change);
    }
}
