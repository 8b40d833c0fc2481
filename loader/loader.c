/*
 * Follows the schema, and guarantees that rules count as current only while that can be shown.
 *
 * Two versions stand for the schema: a quick one of its code, which statements wait for, and one of
 * everything, which is read each second. What has changed is then read again (snapshot.c). None of
 * this waits for a table's lock, but it takes time and can fail. Keeping the old rules meanwhile is
 * tempting, but after
 *
 *     CREATE FUNCTION peek(orders) ...
 *
 * they are wrong. They stop being current before the change is read.
 */
#include "loader/loader.h"

#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/thread.h"
#include "loader/expressions.h"
#include "loader/snapshot.h"

extern const char code_version_sql[];

enum {
    CHECK_INTERVAL_US = 1000 * 1000,
    CURRENT_FOR_US = 4 * CHECK_INTERVAL_US,
    /* Quick checks then take about a tenth of the time in which there are writes. */
    CODE_CURRENT_FACTOR = 10,
    CODE_CURRENT_MOST_US = 100 * 1000,
    /*
     * Tenants can ask for full checks, so each that finds nothing new costs a rest of some times
     * its length. Quiet times earn some credit, so that the few after a migration do not wait.
     */
    MOST_CREDIT_US = 1000 * 1000,
    LEAST_REST_US = 20 * 1000,
    REST_FACTOR = 4,
    LARGE_BLOCK_BYTES = 4 * 1024 * 1024,
};

struct catalog_loader {
    char *upstream;
    int stop; /* eventfds for the thread */
    int wake;
    bool follows;
    pthread_t thread;

    atomic_bool suspended;

    /* The thread's own. */
    PGconn *connection;
    struct buf code_version;
    struct snapshot snapshot;

    /* Held only briefly: event loops take it. Only the thread replaces `rules`. */
    pthread_mutex_t sharing;
    struct buf policy; /* encoded */
    struct rules *rules;
    uint64_t checks_started;
    struct checks checks;
    uint64_t wanted[CHECK_DEPTH_COUNT];
    int *subscribers;
    size_t subscriber_count;
};

void rules_release(struct rules *rules)
{
    if (!rules || atomic_fetch_sub(&rules->references, 1) > 1)
        return;
    if (rules->ruleset)
        ruleset_free(rules->ruleset);
    buf_free(&rules->encoded);
    free(rules);
    /* Their blocks lie among those of the next rules, where free() gives nothing back. */
    malloc_trim(0);
}

static void release_rules_at(struct rules **rules)
{
    rules_release(*rules);
}

static bool same_bytes(const struct buf *a, const struct buf *b)
{
    return a->length == b->length && memcmp(buf_text(a), buf_text(b), a->length) == 0;
}

static void copy_bytes(struct buf *to, const struct buf *from)
{
    buf_truncate(to, 0);
    buf_add(to, from->data, from->length);
}

static void notify_subscribers(struct catalog_loader *loader)
{
    for (size_t i = 0; i < loader->subscriber_count; i++)
        eventfd_write(loader->subscribers[i], 1);
}

static bool has_policy(const struct rules *rules, const struct buf *policy)
{
    return rules->policy_length == policy->length &&
           memcmp(rules->encoded.data, policy->data, policy->length) == 0;
}

/* Needs `sharing`. A reload may have come while the server was being asked. */
static void renew(struct catalog_loader *loader)
{
    if (has_policy(loader->rules, &loader->policy))
        loader->rules->current_until_us = clock_steady_us() + CURRENT_FOR_US;
}

static void expire(struct rules *rules)
{
    int64_t now = clock_steady_us();
    if (rules->current_until_us > now)
        rules->current_until_us = now;
}

static void publish(struct catalog_loader *loader, struct rules *rules)
{
    struct rules *old = loader->rules;
    rules->generation = old->generation + 1;
    atomic_fetch_add(&rules->references, 1);
    pthread_mutex_lock(&loader->sharing);
    loader->rules = rules;
    renew(loader);
    notify_subscribers(loader);
    pthread_mutex_unlock(&loader->sharing);
    rules_release(old);
}

static bool connect_to_server(struct catalog_loader *loader, struct error *error)
{
    if (poll(&(struct pollfd){loader->stop, POLLIN, 0}, 1, 0) > 0)
        return error_set(error, "stopping");
    AUTO_FREE char *prepare = xasprintf("PREPARE code_version AS %s", code_version_sql);
    loader->connection = database_connect(loader->upstream, error);
    AUTO_RESULT PGresult *prepared =
        loader->connection ? database_query(loader->connection, prepare, error) : NULL;
    if (!prepared || !snapshot_prepare(loader->connection, error))
        database_close_at(&loader->connection);
    return loader->connection;
}

static bool read_code_version(struct catalog_loader *loader, struct buf *out, struct error *error)
{
    buf_truncate(out, 0);
    return database_value(loader->connection, "EXECUTE code_version", loader->stop, out, error);
}

static void on_outdated(void *context)
{
    struct catalog_loader *loader = context;
    expire(loader->rules);
    buf_truncate(&loader->code_version, 0);
}

/* The version of the code comes first, so that a change between the two is seen next time. */
static bool read_schema(struct catalog_loader *loader, struct buf *code_version,
                        struct error *error)
{
    const struct snapshot_source source = {loader->connection, loader->stop, on_outdated, loader};
    return read_code_version(loader, code_version, error) &&
           snapshot_update(&loader->snapshot, &source, error);
}

/* Leaves no connection only if none could be made. */
static bool ask_server(struct catalog_loader *loader,
                       bool (*ask)(struct catalog_loader *, struct buf *, struct error *),
                       struct buf *out, struct error *error)
{
    /* A kept connection may have ended with a restart, and then deserves a second try. */
    for (int tries = 0; loader->connection || connect_to_server(loader, error); tries++) {
        if (tries == 2)
            break;
        if (ask(loader, out, error))
            return true;
        database_close_at(&loader->connection);
    }
    return false;
}

static struct rules *new_rules(const struct buf *policy)
{
    struct rules *rules = xcalloc(1, sizeof *rules);
    atomic_init(&rules->references, 1);
    copy_bytes(&rules->encoded, policy);
    rules->policy_length = policy->length;
    return rules;
}

static void add_snapshot_of(const struct rules *rules, struct buf *out)
{
    buf_add(out, rules->encoded.data + rules->policy_length,
            rules->encoded.length - rules->policy_length);
}

static struct ruleset *ruleset_of(const struct catalog_loader *loader, const struct buf *encoded,
                                  struct error *error)
{
    struct ruleset *ruleset = rules_decode(encoded, error);
    if (ruleset && expressions_resolve(ruleset, loader->upstream, NULL, error))
        return ruleset;
    ruleset_free(ruleset);
    return NULL;
}

bool catalog_loader_admits(const struct catalog_loader *loader, const struct rules *rules,
                           const struct policy *policy, struct error *error)
{
    AUTO_BUF struct buf encoded = {0};
    rules_encode_policy(&encoded, policy);
    if (has_policy(rules, &encoded))
        return rules_fit(rules->ruleset, error);
    add_snapshot_of(rules, &encoded);
    struct ruleset *ruleset = ruleset_of(loader, &encoded, error);
    bool fits = ruleset && rules_fit(ruleset, error);
    ruleset_free(ruleset);
    return fits;
}

static bool has_snapshot(const struct rules *rules, const struct buf *records)
{
    return rules->encoded.length - rules->policy_length == records->length &&
           memcmp(rules->encoded.data + rules->policy_length, records->data, records->length) == 0;
}

static bool make_rules(struct catalog_loader *loader, const struct buf *policy, struct error *error)
{
    CLEANUP(release_rules_at) struct rules *rules = new_rules(policy);
    buf_add(&rules->encoded, loader->snapshot.records.data, loader->snapshot.records.length);
    snapshot_borrow(&loader->snapshot, rules->encoded.data + rules->policy_length);
    rules->ruleset = ruleset_of(loader, &rules->encoded, error);
    if (rules->ruleset)
        publish(loader, rules);
    else
        snapshot_free(&loader->snapshot);
    return rules->ruleset;
}

/* Publishes new rules if the policy or the schema differs from those in force. */
static bool refresh(struct catalog_loader *loader, struct error *error)
{
    AUTO_BUF struct buf code_version = {0};
    if (!ask_server(loader, read_schema, &code_version, error))
        return false;
    AUTO_BUF struct buf policy = {0};
    pthread_mutex_lock(&loader->sharing);
    copy_bytes(&policy, &loader->policy);
    pthread_mutex_unlock(&loader->sharing);
    if (!(has_policy(loader->rules, &policy) &&
          has_snapshot(loader->rules, &loader->snapshot.records)) &&
        !make_rules(loader, &policy, error))
        return false;
    copy_bytes(&loader->code_version, &code_version);
    pthread_mutex_lock(&loader->sharing);
    renew(loader);
    pthread_mutex_unlock(&loader->sharing);
    return true;
}

/* Says each complaint once, and says when it is over. */
static void report(struct error *last, const struct error *now)
{
    if (strcmp(last->message, now->message) != 0)
        fprintf(stderr, "rowfence: %s\n",
                now->message[0] ? now->message : "the schema is followed, and the policy fits it");
    *last = *now;
}

static bool look_at_schema(struct catalog_loader *loader, struct error *error,
                           struct error *complaint)
{
    *complaint = (struct error){0};
    if (!refresh(loader, error))
        return error_set(complaint, "statements are refused until the schema can be read: %s",
                         error->message);
    if (!rules_fit(loader->rules->ruleset, error))
        error_set(complaint, "after a schema change, what these rules name is out of reach:\n%s",
                  error->message);
    return true;
}

static bool code_is_unchanged(struct catalog_loader *loader, struct error *error)
{
    AUTO_BUF struct buf version = {0};
    int64_t started_us = clock_steady_us();
    if (started_us >= loader->rules->current_until_us ||
        !ask_server(loader, read_code_version, &version, error) ||
        !same_bytes(&version, &loader->code_version))
        return false;
    int64_t lasts_us = (clock_steady_us() - started_us) * CODE_CURRENT_FACTOR;
    lasts_us = lasts_us < CODE_CURRENT_MOST_US ? lasts_us : CODE_CURRENT_MOST_US;
    loader->rules->code_current_until_us = started_us + lasts_us;
    loader->rules->code_check_due_us = started_us + lasts_us - 2 * lasts_us / CODE_CURRENT_FACTOR;
    return true;
}

/* Returns whether the rules in force passed. Only a full check has a complaint. */
static bool check_schema(struct catalog_loader *loader, enum check_depth depth,
                         struct error *complaint)
{
    pthread_mutex_lock(&loader->sharing);
    uint64_t number = ++loader->checks_started;
    pthread_mutex_unlock(&loader->sharing);

    struct error error = {0};
    bool suspended = loader->suspended;
    if (suspended)
        database_close_at(&loader->connection);
    bool passed = !suspended && (depth == CHECK_ALL ? look_at_schema(loader, &error, complaint)
                                                    : code_is_unchanged(loader, &error));

    pthread_mutex_lock(&loader->sharing);
    struct checks *checks = &loader->checks;
    bool awaited = loader->wanted[CHECK_CODE] > checks->passed[CHECK_CODE] ||
                   loader->wanted[CHECK_ALL] > checks->passed[CHECK_ALL];
    if (passed)
        checks->passed[CHECK_CODE] = checks->passed[depth] = number;
    if (!passed && depth == CHECK_ALL && !suspended) {
        checks->failed = number;
        checks->unreachable = loader->connection ? checks->unreachable : number;
        checks->cause = error;
    }
    if (awaited)
        notify_subscribers(loader);
    pthread_mutex_unlock(&loader->sharing);
    return passed;
}

static bool is_wanted(struct catalog_loader *loader, enum check_depth depth)
{
    pthread_mutex_lock(&loader->sharing);
    uint64_t number = loader->wanted[depth];
    bool wanted = !loader->suspended && number > loader->checks.passed[depth] &&
                  number > loader->checks.unreachable;
    pthread_mutex_unlock(&loader->sharing);
    return wanted;
}

/* Ends early when a check is asked for. Returns false when the loader is closing. */
static bool rest_until(struct catalog_loader *loader, int64_t time_us)
{
    int64_t left_us = time_us - clock_steady_us();
    struct pollfd watched[] = {{loader->stop, POLLIN, 0}, {loader->wake, POLLIN, 0}};
    poll(watched, COUNT_OF(watched), left_us > 0 ? (int)(left_us / 1000 + 1) : 0);
    eventfd_t count;
    if (watched[1].revents)
        eventfd_read(loader->wake, &count);
    return !watched[0].revents;
}

/* Adds the rest for a check that has just ended to those that last until `rested_us`. */
static int64_t after_rest(int64_t rested_us, int64_t started_us, int64_t latest_us)
{
    int64_t now = clock_steady_us();
    int64_t from_us = rested_us > now - MOST_CREDIT_US ? rested_us : now - MOST_CREDIT_US;
    int64_t until_us = from_us + LEAST_REST_US + (now - started_us) * (1 + REST_FACTOR);
    return until_us < latest_us ? until_us : latest_us;
}

static void *follow_schema(void *context)
{
    struct catalog_loader *loader = context;
    struct error last_complaint = {0};
    struct error complaint = {0};
    int64_t rested_us = 0;
    int64_t due_us = clock_steady_us() + CHECK_INTERVAL_US; /* the next full check */
    bool needs_full_check = false;
    while (rest_until(loader, due_us)) {
        report(&last_complaint, &complaint);
        int64_t started_us = clock_steady_us();
        if (started_us >= due_us) {
            bool was_asked = is_wanted(loader, CHECK_ALL) || is_wanted(loader, CHECK_CODE);
            uint64_t generation = loader->rules->generation;
            needs_full_check = !check_schema(loader, CHECK_ALL, &complaint);
            int64_t now = clock_steady_us();
            due_us = now + CHECK_INTERVAL_US;
            if (needs_full_check)
                rested_us = after_rest(now, started_us, due_us);
            else if (was_asked && generation == loader->rules->generation)
                rested_us = after_rest(rested_us, started_us, due_us);
        } else if (!needs_full_check && is_wanted(loader, CHECK_CODE)) {
            needs_full_check = !check_schema(loader, CHECK_CODE, &complaint);
        }
        if (is_wanted(loader, CHECK_ALL) || (needs_full_check && is_wanted(loader, CHECK_CODE)))
            due_us = rested_us;
        if (!needs_full_check && is_wanted(loader, CHECK_CODE))
            eventfd_write(loader->wake, 1);
    }
    return NULL;
}

struct catalog_loader *catalog_loader_open(const char *upstream, const struct policy *policy,
                                           bool follows, struct error *error)
{
    /* Left to adapt these, malloc keeps room for a few large snapshots in each thread's heap. */
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
    mallopt(M_TRIM_THRESHOLD, 2 * LARGE_BLOCK_BYTES);
    struct catalog_loader *loader = xmalloc(sizeof *loader);
    *loader = (struct catalog_loader){.upstream = xstrdup(upstream),
                                      .stop = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                      .wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                      .sharing = PTHREAD_MUTEX_INITIALIZER};
    rules_encode_policy(&loader->policy, policy);
    loader->rules = new_rules(&loader->policy);
    bool has_events =
        (loader->stop >= 0 && loader->wake >= 0) || error_errno(error, "cannot make an eventfd");
    if (!has_events ||
        !(follows ? thread_start(&loader->thread, "schema", follow_schema, loader, error)
                  : refresh(loader, error))) {
        catalog_loader_close(loader);
        return NULL;
    }
    loader->follows = follows;
    if (!follows)
        database_close_at(&loader->connection);
    return loader;
}

void catalog_loader_set_policy(struct catalog_loader *loader, const struct policy *policy)
{
    pthread_mutex_lock(&loader->sharing);
    buf_truncate(&loader->policy, 0);
    rules_encode_policy(&loader->policy, policy);
    bool is_new = !has_policy(loader->rules, &loader->policy);
    if (is_new)
        expire(loader->rules);
    pthread_mutex_unlock(&loader->sharing);
    if (is_new)
        catalog_loader_request_check(loader, CHECK_ALL);
}

void catalog_loader_suspend(struct catalog_loader *loader, bool suspended)
{
    loader->suspended = suspended;
}

void catalog_loader_close(struct catalog_loader *loader)
{
    if (!loader)
        return;
    if (loader->follows) {
        eventfd_write(loader->stop, 1);
        pthread_join(loader->thread, NULL);
    }
    close_at(&loader->stop);
    close_at(&loader->wake);
    database_close_at(&loader->connection);
    rules_release(loader->rules);
    buf_free(&loader->policy);
    buf_free(&loader->code_version);
    snapshot_free(&loader->snapshot);
    free(loader->subscribers);
    free(loader->upstream);
    free(loader);
}

struct rules *catalog_loader_current(struct catalog_loader *loader, struct checks *checks)
{
    pthread_mutex_lock(&loader->sharing);
    struct rules *rules = loader->rules;
    atomic_fetch_add(&rules->references, 1);
    *checks = loader->checks;
    pthread_mutex_unlock(&loader->sharing);
    return rules;
}

uint64_t catalog_loader_request_check(struct catalog_loader *loader, enum check_depth depth)
{
    if (!loader->follows)
        return 0;
    pthread_mutex_lock(&loader->sharing);
    uint64_t number = loader->wanted[depth] = loader->checks_started + 1;
    pthread_mutex_unlock(&loader->sharing);
    eventfd_write(loader->wake, 1);
    return number;
}

void catalog_loader_subscribe(struct catalog_loader *loader, int eventfd)
{
    pthread_mutex_lock(&loader->sharing);
    loader->subscribers =
        xrealloc(loader->subscribers, (loader->subscriber_count + 1) * sizeof(int));
    loader->subscribers[loader->subscriber_count++] = eventfd;
    pthread_mutex_unlock(&loader->sharing);
}

void catalog_loader_unsubscribe(struct catalog_loader *loader, int eventfd)
{
    pthread_mutex_lock(&loader->sharing);
    for (size_t i = 0; i < loader->subscriber_count; i++)
        if (loader->subscribers[i] == eventfd)
            loader->subscribers[i] = loader->subscribers[--loader->subscriber_count];
    pthread_mutex_unlock(&loader->sharing);
}
