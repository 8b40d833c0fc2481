#include <inttypes.h>
#include <stdlib.h>

#include "proxy/session/objects/objects.h"

enum {
    TENANT_MEMORY_MB = 1024
};

void session_group_free(struct session_group *group)
{
    map_free(&group->unsaved_sequences, NULL);
    buf_free(&group->sql);
    buf_free(&group->key);
    buf_free(&group->shape);
    buf_free(&group->rewritten);
    buf_free(&group->spans);
}

struct refusal *refusal_copy(const struct refusal *refusal)
{
    return memcpy(xmalloc(sizeof *refusal), refusal, sizeof *refusal);
}

bool frontend_admit_memory(const struct frontend *frontend, size_t more, struct refusal *refusal)
{
    if (*frontend->memory + more <= (size_t)TENANT_MEMORY_MB << 20)
        return true;
    refusal_set(refusal, SQLSTATE_OVER_LIMIT, "memory",
                "over the limit of %d MB for a tenant's statements, portals and messages",
                TENANT_MEMORY_MB);
    return refusal_hint(refusal, "DEALLOCATE statements, or send fewer long messages at once.");
}

struct prepared *prepared_retain(struct prepared *prepared)
{
    prepared->references++;
    return prepared;
}

void prepared_release(void *pointer)
{
    struct prepared *prepared = pointer;
    if (!prepared || --prepared->references)
        return;
    ref_release(&prepared->ref);
    buf_free(&prepared->text);
    free(prepared);
}

uint32_t portal_flags(const struct portal *portal)
{
    return ref_statement(portal->ref)->flags | ref_statement(portal->target)->flags;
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

void execution_free(struct execution *execution)
{
    ref_release(&execution->ref);
    ref_release(&execution->target);
    portal_release(execution->portal);
    free(execution->overrun);
    free(execution);
}

void frontend_await_check(struct frontend *frontend, enum waiting waiting)
{
    frontend->checked_bytes = stream_unread(frontend->client).left;
    frontend->waiting = waiting;
}

uint64_t *frontend_recent_slot(struct frontend *frontend, uint64_t checksum)
{
    uint64_t *slots = frontend->group->recently_parsed;
    return &slots[checksum % COUNT_OF(frontend->group->recently_parsed)];
}
