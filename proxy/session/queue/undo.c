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
    void *before;
    char name[NAME_SIZE];
};

static void *replace(struct map *map, const char *name, void *value)
{
    return value ? map_put_text(map, name, value) : map_remove_text(map, name);
}

void undo_set(struct reply *reply, struct map *map, void (*release)(void *), const char *name,
              void *value)
{
    struct change *change = xmalloc(sizeof *change);
    *change = (struct change){.earlier = reply->changes, .map = map, .release = release};
    memcpy(change->name, name, name_length(name));
    change->before = replace(map, change->name, value);
    reply->changes = change;
}

void undo_settle(struct reply *reply, bool completed)
{
    while (reply->changes) {
        struct change *change = reply->changes;
        reply->changes = change->earlier;
        if (!completed)
            change->before = replace(change->map, change->name, change->before);
        change->release(change->before);
        free(change);
    }
}
