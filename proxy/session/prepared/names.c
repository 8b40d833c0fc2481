/*
 * The client's names for statements and portals. A pipeline uses a name before the server has
 * accepted it, so each change takes effect at once, and is undone if its request fails or is
 * skipped.
 */
#include <stdlib.h>

#include "proxy/session/internal.h"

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

size_t name_length(const char *name)
{
    return strnlen(name, NAME_SIZE - 1);
}

void portal_release(void *pointer)
{
    struct portal *portal = pointer;
    if (!portal || --portal->references)
        return;
    *portal->account -= sizeof *portal + portal->bind.length;
    prepared_release(portal->prepared);
    ref_release(&portal->ref);
    ref_release(&portal->target);
    buf_free(&portal->bind);
    free(portal);
}

struct portal *portal_find(const struct session *session, const char *name)
{
    return map_get(&session->portals, name, name_length(name));
}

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

static void set_name(struct change *change, const char *name, void *value)
{
    change->length = name_length(name);
    memcpy(change->name, name, change->length);
    change->before = replace(change->map, name, change->length, value);
}

void names_set_statement(struct session *session, struct reply *reply, const char *name,
                         struct prepared *prepared)
{
    set_name(add_change(reply, &session->statements, prepared_release), name, prepared);
}

void names_set_portal(struct session *session, struct reply *reply, const char *name,
                      struct portal *portal)
{
    set_name(add_change(reply, &session->portals, portal_release), name, portal);
}

void names_clear_statements(struct session *session, struct reply *reply)
{
    struct change *change = add_change(reply, &session->statements, prepared_release);
    change->whole = true;
    change->all_before = session->statements;
    session->statements = (struct map){0};
    /* DEALLOCATE ALL spares the unnamed statement. */
    struct prepared *unnamed = map_get_text(&change->all_before, "");
    if (unnamed)
        map_put_text(&session->statements, "", prepared_retain(unnamed));
}

void names_forget_unnamed(struct session *session)
{
    prepared_release(map_remove_text(&session->statements, ""));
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

void names_settle(struct reply *reply, bool completed)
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
