/* The file `revocations`: a line "revoked|blocked TIME TENANT" for each tenant, percent-encoded. */
#include "state/revocations.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/map.h"
#include "common/percent.h"
#include "state/store.h"
#include "state/token.h"

struct revocation {
    int64_t until_us; /* what was issued up to this time is barred */
    bool blocked;
};

struct revocations {
    struct store store;
    struct map by_tenant;
    bool unreadable;
};

static struct revocation *entry_for(struct map *by_tenant, const char *tenant)
{
    struct revocation *entry = map_get_text(by_tenant, tenant);
    if (!entry) {
        entry = xcalloc(1, sizeof *entry);
        map_put_text(by_tenant, tenant, entry);
    }
    return entry;
}

static void bar_until(struct revocation *entry, int64_t time_us)
{
    if (time_us > entry->until_us)
        entry->until_us = time_us;
}

static bool take_revocation(char *fields[STORE_FIELDS], void *by_tenant)
{
    bool blocked = strcmp(fields[0], "blocked") == 0;
    int64_t until_us;
    AUTO_BUF struct buf tenant = {0};
    if ((!blocked && strcmp(fields[0], "revoked") != 0) || !store_time(fields[1], &until_us) ||
        !percent_decode(&tenant, fields[2]))
        return false;
    struct revocation *entry = entry_for(by_tenant, buf_text(&tenant));
    bar_until(entry, until_us);
    entry->blocked |= blocked;
    return true;
}

/* On failure the list stays as it was, and errno has the cause. */
static bool load(struct revocations *revocations, struct error *error)
{
    struct map fresh = {0};
    bool ok = store_read(&revocations->store, take_revocation, &fresh, error);
    int cause = errno;
    map_free(ok ? &revocations->by_tenant : &fresh, free);
    if (ok)
        revocations->by_tenant = fresh;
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
    map_free(&revocations->by_tenant, free);
    store_free(&revocations->store);
    free(revocations);
}

bool revocations_bar(const struct revocations *revocations, const char *tenant, int64_t since_us)
{
    const struct revocation *entry = map_get_text(&revocations->by_tenant, tenant);
    return revocations->unreadable || (entry && (entry->blocked || since_us <= entry->until_us));
}

static bool save(const struct revocations *revocations, struct error *error)
{
    AUTO_BUF struct buf records = {0};
    for (struct map_walk walk = {0}; map_next(&revocations->by_tenant, &walk);) {
        const struct revocation *entry = walk.value;
        buf_printf(&records, "%s %" PRId64 " ", entry->blocked ? "blocked" : "revoked",
                   entry->until_us);
        percent_encode(&records, walk.key, "");
        buf_add_byte(&records, '\n');
    }
    return store_replace(&revocations->store, &records, error);
}

static bool change(struct revocations *revocations, const char *tenant, enum revocation_kind kind,
                   struct error *error)
{
    const struct revocation *before = map_get_text(&revocations->by_tenant, tenant);
    if (kind == REVOKE_UNBLOCK && !(before && before->blocked))
        return true;
    /* Unblocking moves the time as well: what was issued during the block stays barred. */
    struct revocation *entry = entry_for(&revocations->by_tenant, tenant);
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
