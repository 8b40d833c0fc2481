/*
 * The file `revocations`: a line "revoked|blocked TIME TENANT" for each tenant, and "token TIME ID"
 * for each single token. Tenants and ids are percent-encoded.
 */
#include "state/revocations.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/map.h"
#include "common/percent.h"
#include "state/claims.h"
#include "state/store.h"

struct revocation {
    int64_t until_us; /* what was issued up to this time is barred */
    bool blocked;
};

struct revocation_list {
    struct map by_tenant;
    struct map by_token; /* of these, the time only says when it was revoked */
};

struct revocations {
    struct store store;
    struct revocation_list list;
    bool unreadable;
};

static void list_free(struct revocation_list *list)
{
    map_free(&list->by_tenant, free);
    map_free(&list->by_token, free);
}

static struct revocation *entry_for(struct map *entries, const char *name)
{
    struct revocation *entry = map_get_text(entries, name);
    if (!entry) {
        entry = xcalloc(1, sizeof *entry);
        map_put_text(entries, name, entry);
    }
    return entry;
}

static void bar_until(struct revocation *entry, int64_t time_us)
{
    if (time_us > entry->until_us)
        entry->until_us = time_us;
}

static bool take_revocation(char *fields[STORE_FIELDS], void *context)
{
    struct revocation_list *list = context;
    bool blocked = strcmp(fields[0], "blocked") == 0;
    bool is_token = strcmp(fields[0], "token") == 0;
    int64_t until_us;
    AUTO_BUF struct buf name = {0};
    if ((!blocked && !is_token && strcmp(fields[0], "revoked") != 0) ||
        !store_time(fields[1], &until_us) || !percent_decode(&name, fields[2]))
        return false;
    struct revocation *entry =
        entry_for(is_token ? &list->by_token : &list->by_tenant, buf_text(&name));
    bar_until(entry, until_us);
    entry->blocked |= blocked;
    return true;
}

/* On failure the list stays as it was, and errno has the cause. */
static bool load(struct revocations *revocations, struct error *error)
{
    struct revocation_list fresh = {0};
    bool ok = store_read(&revocations->store, take_revocation, &fresh, error);
    int cause = errno;
    list_free(ok ? &revocations->list : &fresh);
    if (ok)
        revocations->list = fresh;
    errno = cause;
    return ok;
}

struct revocations *revocations_open(const char *state_dir, struct error *error)
{
    struct revocations *revocations = xcalloc(1, sizeof *revocations);
    revocations->store = store_at(state_dir, "revocations");
    if (load(revocations, error))
        return revocations;
    revocations_close(revocations);
    return NULL;
}

bool revocations_refresh(struct revocations *revocations)
{
    if (!revocations->unreadable && !store_changed(&revocations->store))
        return false;
    struct error error;
    if (load(revocations, &error)) {
        revocations->unreadable = false;
        return true;
    }
    /* A shortage passes, and clients can cause one, so it must not end everyone's sessions. */
    if (revocations->unreadable || errno == EMFILE || errno == ENFILE || errno == ENOMEM)
        return false;
    fprintf(stderr, "rowfence: %s; every tenant is barred until it can be read\n", error.message);
    revocations->unreadable = true;
    return true;
}

void revocations_close(struct revocations *revocations)
{
    if (!revocations)
        return;
    list_free(&revocations->list);
    store_free(&revocations->store);
    free(revocations);
}

bool revocations_bar(const struct revocations *revocations, const char *tenant, int64_t since_us)
{
    const struct revocation *entry = map_get_text(&revocations->list.by_tenant, tenant);
    return revocations->unreadable || (entry && (entry->blocked || since_us <= entry->until_us));
}

bool revocations_bar_token(const struct revocations *revocations, const char *id)
{
    return revocations->unreadable || map_get_text(&revocations->list.by_token, id);
}

static void add_records(struct buf *records, const struct map *entries, const char *kind)
{
    for (struct map_walk walk = {0}; map_next(entries, &walk);) {
        const struct revocation *entry = walk.value;
        buf_printf(records, "%s %" PRId64 " ", entry->blocked ? "blocked" : kind, entry->until_us);
        percent_encode(records, walk.key, "");
        buf_add_byte(records, '\n');
    }
}

static bool save(const struct revocations *revocations, struct error *error)
{
    AUTO_BUF struct buf records = {0};
    add_records(&records, &revocations->list.by_tenant, "revoked");
    add_records(&records, &revocations->list.by_token, "token");
    return store_replace(&revocations->store, &records, error);
}

static bool change(struct revocations *revocations, const char *tenant, enum revocation_kind kind,
                   struct error *error)
{
    const struct revocation *before = map_get_text(&revocations->list.by_tenant, tenant);
    if (kind == REVOKE_UNBLOCK && !(before && before->blocked))
        return true;
    /* Unblocking moves the time as well: what was issued during the block stays barred. */
    struct revocation *entry = entry_for(&revocations->list.by_tenant, tenant);
    bar_until(entry, clock_wall_us());
    if (kind != REVOKE_ISSUED)
        entry->blocked = kind == REVOKE_BLOCK;
    return save(revocations, error);
}

bool revocations_record(const char *state_dir, const char *tenant, enum revocation_kind kind,
                        struct error *error)
{
    if (!tenant_is_valid(tenant, error))
        return false;
    AUTO_CLOSE int lock = store_lock(state_dir, error);
    struct revocations *revocations = lock < 0 ? NULL : revocations_open(state_dir, error);
    bool ok = revocations && change(revocations, tenant, kind, error);
    revocations_close(revocations);
    return ok;
}

bool revocations_record_token(const char *state_dir, const char *id, struct error *error)
{
    if (!token_id_is_valid(id, error))
        return false;
    AUTO_CLOSE int lock = store_lock(state_dir, error);
    struct revocations *revocations = lock < 0 ? NULL : revocations_open(state_dir, error);
    if (revocations)
        bar_until(entry_for(&revocations->list.by_token, id), clock_wall_us());
    bool ok = revocations && save(revocations, error);
    revocations_close(revocations);
    return ok;
}
