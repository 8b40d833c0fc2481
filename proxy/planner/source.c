/*
 * Follows the schema, and guarantees that rules count as current only while that can be shown.
 *
 * Two versions stand for the schema: a quick one of its code, which statements wait for, and one of
 * everything, which is read each second. Neither waits for a table's lock. The snapshot can, so it
 * is read only when the version has changed. Keeping the old rules meanwhile is tempting, but after
 *
 *     CREATE FUNCTION peek(orders) ...;  BEGIN;  LOCK archive;
 *
 * they would be wrong for as long as the lock lasts. They stop being current before it is read.
 */
#include "proxy/planner/source.h"

#include <fcntl.h>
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
#include "proxy/planner/database.h"
#include "proxy/planner/protocol.h"

extern const char code_version_sql[];

enum {
    CHECK_INTERVAL_US = 1000 * 1000,
    CURRENT_FOR_US = 4 * CHECK_INTERVAL_US,
    /* Writes then spend at most a tenth of their time waiting for quick checks. */
    CODE_CURRENT_FACTOR = 10,
    CODE_CURRENT_MOST_US = 100 * 1000,
    /* Tenants can ask for full checks, so each is followed by a rest of some times its length. */
    LEAST_REST_US = 20 * 1000,
    REST_FACTOR = 4,
};

struct rules_source {
    char *upstream;
    int program;
    int stop; /* eventfds for the thread */
    int wake;
    bool follows;
    pthread_t thread;

    /* Held from reading a snapshot until publishing it, so that none overtakes a newer one. */
    pthread_mutex_t reading;
    PGconn *connection;
    struct buf policy; /* encoded */
    struct buf code_version;
    struct buf version;
    bool suspended;

    /* Held only briefly, and after `reading`: event loops take it. */
    pthread_mutex_t sharing;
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

static void notify_subscribers(struct rules_source *source)
{
    for (size_t i = 0; i < source->subscriber_count; i++)
        eventfd_write(source->subscribers[i], 1);
}

static void renew(struct rules *rules)
{
    rules->current_until_us = clock_steady_us() + CURRENT_FOR_US;
}

static void expire(struct rules *rules)
{
    int64_t now = clock_steady_us();
    if (rules && rules->current_until_us > now)
        rules->current_until_us = now;
}

static void publish(struct rules_source *source, struct rules *rules)
{
    struct rules *old = source->rules;
    rules->generation = old ? old->generation + 1 : 1;
    atomic_fetch_add(&rules->references, 1);
    renew(rules);
    pthread_mutex_lock(&source->sharing);
    source->rules = rules;
    notify_subscribers(source);
    pthread_mutex_unlock(&source->sharing);
    rules_release(old);
}

static bool connect_to_server(struct rules_source *source, struct error *error)
{
    if (poll(&(struct pollfd){source->stop, POLLIN, 0}, 1, 0) > 0)
        return error_set(error, "stopping");
    AUTO_FREE char *prepare = xasprintf("PREPARE code_version AS %s;\nPREPARE version AS %s",
                                        code_version_sql, catalog_version_sql);
    source->connection = database_connect(source->upstream, error);
    AUTO_RESULT PGresult *prepared =
        source->connection ? database_query(source->connection, prepare, error) : NULL;
    if (!prepared)
        database_close_at(&source->connection);
    return prepared;
}

/* Leaves no connection only if none could be made. */
static bool ask_server(struct rules_source *source, const char *sql, struct buf *out,
                       struct error *error)
{
    /* A kept connection may have ended with a restart, and then deserves a second try. */
    for (int tries = 0; source->connection || connect_to_server(source, error); tries++) {
        if (tries == 2)
            break;
        if (database_value(source->connection, sql, source->stop, out, error))
            return true;
        database_close_at(&source->connection);
    }
    return false;
}

bool rules_fit(const struct ruleset *ruleset, struct error *error)
{
    for (size_t i = 0; i < ruleset->problems.count; i++) {
        if (i == 0)
            error_set(error, "%s", ruleset->problems.items[i]);
        else
            error_set(error, "%s\n%s", error->message, ruleset->problems.items[i]);
    }
    return ruleset->problems.count == 0;
}

/* Appends the snapshot that the rules in force were made from. */
static void add_known_snapshot(const struct rules_source *source, struct buf *out)
{
    const struct buf *encoded = &source->rules->encoded;
    buf_add(out, encoded->data + source->policy.length, encoded->length - source->policy.length);
}

static bool make_rules(struct rules_source *source, const struct buf *policy, bool schema_changed,
                       bool must_fit, struct error *error)
{
    CLEANUP(release_rules_at) struct rules *rules = xcalloc(1, sizeof *rules);
    atomic_init(&rules->references, 1);
    copy_bytes(&rules->encoded, policy);
    if (!schema_changed)
        add_known_snapshot(source, &rules->encoded);
    else if (!ask_server(source, catalog_snapshot_sql, &rules->encoded, error))
        return false;
    rules->ruleset = protocol_read_rules(&rules->encoded, error);
    if (!rules->ruleset || (must_fit && !rules_fit(rules->ruleset, error)))
        return false;
    if (!source->rules || !same_bytes(&rules->encoded, &source->rules->encoded))
        publish(source, rules);
    return true;
}

/* Needs `reading`. Publishes new rules if the policy or the schema differs from those in force. */
static bool refresh(struct rules_source *source, const struct buf *policy, bool must_fit,
                    struct error *error)
{
    /* The versions come first, so that a change between the queries is seen next time. */
    AUTO_BUF struct buf code_version = {0};
    AUTO_BUF struct buf version = {0};
    if (!ask_server(source, "EXECUTE code_version", &code_version, error) ||
        !ask_server(source, "EXECUTE version", &version, error))
        return false;
    bool changed = !same_bytes(&version, &source->version);
    if (changed) {
        expire(source->rules);
        buf_truncate(&source->code_version, 0);
    }
    if ((changed || must_fit) && !make_rules(source, policy, changed, must_fit, error))
        return false;
    copy_bytes(&source->code_version, &code_version);
    copy_bytes(&source->version, &version);
    renew(source->rules);
    return true;
}

static bool adopt_policy(struct rules_source *source, const struct policy *policy, bool must_fit,
                         struct error *error)
{
    AUTO_BUF struct buf encoded = {0};
    protocol_add_policy(&encoded, policy);
    pthread_mutex_lock(&source->reading);
    bool ok = refresh(source, &encoded, must_fit, error);
    if (ok) {
        copy_bytes(&source->policy, &encoded);
        source->suspended = false;
    }
    pthread_mutex_unlock(&source->reading);
    return ok;
}

/* Says each complaint once, and says when it is over. */
static void report(struct error *last, const struct error *now)
{
    if (strcmp(last->message, now->message) != 0)
        fprintf(stderr, "rowfence: %s\n",
                now->message[0] ? now->message : "the schema is followed, and the policy fits it");
    *last = *now;
}

/* Needs `reading`. */
static bool look_at_schema(struct rules_source *source, struct error *error,
                           struct error *complaint)
{
    *complaint = (struct error){0};
    if (!refresh(source, &source->policy, false, error))
        return error_set(complaint, "statements are refused until the schema can be read: %s",
                         error->message);
    if (!rules_fit(source->rules->ruleset, error))
        error_set(complaint, "after a schema change, what these rules name is out of reach:\n%s",
                  error->message);
    return true;
}

/* Needs `reading`. */
static bool code_is_unchanged(struct rules_source *source, struct error *error)
{
    AUTO_BUF struct buf version = {0};
    int64_t started_us = clock_steady_us();
    if (started_us >= source->rules->current_until_us ||
        !ask_server(source, "EXECUTE code_version", &version, error) ||
        !same_bytes(&version, &source->code_version))
        return false;
    int64_t lasts_us = (clock_steady_us() - started_us) * CODE_CURRENT_FACTOR;
    source->rules->code_current_until_us =
        started_us + (lasts_us < CODE_CURRENT_MOST_US ? lasts_us : CODE_CURRENT_MOST_US);
    return true;
}

/* Returns whether the rules in force passed. Only a full check has a complaint. */
static bool check_schema(struct rules_source *source, enum check_depth depth,
                         struct error *complaint)
{
    pthread_mutex_lock(&source->sharing);
    uint64_t number = ++source->checks_started;
    pthread_mutex_unlock(&source->sharing);

    struct error error = {0};
    pthread_mutex_lock(&source->reading);
    bool passed =
        !source->suspended && (depth == CHECK_ALL ? look_at_schema(source, &error, complaint)
                                                  : code_is_unchanged(source, &error));
    bool unreachable = !passed && depth == CHECK_ALL && !source->connection;
    pthread_mutex_unlock(&source->reading);

    pthread_mutex_lock(&source->sharing);
    struct checks *checks = &source->checks;
    bool awaited = source->wanted[CHECK_CODE] > checks->passed[CHECK_CODE] ||
                   source->wanted[CHECK_ALL] > checks->passed[CHECK_ALL];
    if (passed)
        checks->passed[CHECK_CODE] = checks->passed[depth] = number;
    if (unreachable) {
        checks->unreachable = number;
        checks->cause = error;
    }
    if (awaited)
        notify_subscribers(source);
    pthread_mutex_unlock(&source->sharing);
    return passed;
}

static bool is_wanted(struct rules_source *source, enum check_depth depth)
{
    pthread_mutex_lock(&source->sharing);
    uint64_t number = source->wanted[depth];
    bool wanted = number > source->checks.passed[depth] && number > source->checks.unreachable;
    pthread_mutex_unlock(&source->sharing);
    return wanted;
}

/* Ends early when a check is asked for. Returns false when the source is closing. */
static bool rest_until(struct rules_source *source, int64_t time_us)
{
    int64_t left_us = time_us - clock_steady_us();
    struct pollfd watched[] = {{source->stop, POLLIN, 0}, {source->wake, POLLIN, 0}};
    poll(watched, COUNT_OF(watched), left_us > 0 ? (int)(left_us / 1000 + 1) : 0);
    eventfd_t count;
    if (watched[1].revents)
        eventfd_read(source->wake, &count);
    return !watched[0].revents;
}

static void *follow_schema(void *context)
{
    struct rules_source *source = context;
    struct error last_complaint = {0};
    struct error complaint = {0};
    int64_t rested_us = 0;
    int64_t due_us = clock_steady_us() + CHECK_INTERVAL_US; /* the next full check */
    bool needs_full_check = false;
    while (rest_until(source, due_us)) {
        report(&last_complaint, &complaint);
        int64_t started_us = clock_steady_us();
        if (started_us >= due_us) {
            needs_full_check = !check_schema(source, CHECK_ALL, &complaint);
            int64_t now = clock_steady_us();
            int64_t rest_us = LEAST_REST_US + (now - started_us) * REST_FACTOR;
            due_us = now + CHECK_INTERVAL_US;
            rested_us = rest_us < CHECK_INTERVAL_US ? now + rest_us : due_us;
        } else if (!needs_full_check && is_wanted(source, CHECK_CODE)) {
            needs_full_check = !check_schema(source, CHECK_CODE, &complaint);
        }
        if (is_wanted(source, CHECK_ALL) || (needs_full_check && is_wanted(source, CHECK_CODE)))
            due_us = rested_us;
        if (!needs_full_check && is_wanted(source, CHECK_CODE))
            eventfd_write(source->wake, 1);
    }
    return NULL;
}

static bool open_descriptors(struct rules_source *source, struct error *error)
{
    AUTO_FREE char *path = file_find_program(HELPER_PROGRAM, error);
    if (!path)
        return false;
    source->program = open(path, O_PATH | O_CLOEXEC);
    source->stop = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    source->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return (source->program >= 0 && source->stop >= 0 && source->wake >= 0) ||
           error_errno(error, "cannot prepare to start %s", path);
}

static struct rules_source *open_source(const char *upstream, const struct policy *policy,
                                        bool follows, struct error *error)
{
    struct rules_source *source = xmalloc(sizeof *source);
    *source = (struct rules_source){.upstream = xstrdup(upstream),
                                    .program = -1,
                                    .stop = -1,
                                    .wake = -1,
                                    .reading = PTHREAD_MUTEX_INITIALIZER,
                                    .sharing = PTHREAD_MUTEX_INITIALIZER};
    if (!open_descriptors(source, error) || !adopt_policy(source, policy, follows, error) ||
        (follows && !thread_start(&source->thread, "schema", follow_schema, source, error))) {
        rules_source_close(source);
        return NULL;
    }
    source->follows = follows;
    if (!follows)
        database_close_at(&source->connection);
    return source;
}

struct rules_source *rules_source_open(const char *upstream, const struct policy *policy,
                                       struct error *error)
{
    return open_source(upstream, policy, true, error);
}

struct rules_source *rules_source_read_once(const char *upstream, const struct policy *policy,
                                            struct error *error)
{
    return open_source(upstream, policy, false, error);
}

bool rules_source_reload(struct rules_source *source, const struct policy *policy,
                         struct error *error)
{
    return adopt_policy(source, policy, true, error);
}

void rules_source_suspend(struct rules_source *source)
{
    pthread_mutex_lock(&source->reading);
    source->suspended = true;
    database_close_at(&source->connection);
    pthread_mutex_unlock(&source->reading);
}

void rules_source_close(struct rules_source *source)
{
    if (!source)
        return;
    if (source->follows) {
        eventfd_write(source->stop, 1);
        pthread_join(source->thread, NULL);
    }
    close_at(&source->program);
    close_at(&source->stop);
    close_at(&source->wake);
    database_close_at(&source->connection);
    rules_release(source->rules);
    buf_free(&source->policy);
    buf_free(&source->code_version);
    buf_free(&source->version);
    free(source->subscribers);
    free(source->upstream);
    free(source);
}

struct rules *rules_source_current(struct rules_source *source, struct checks *checks)
{
    pthread_mutex_lock(&source->sharing);
    struct rules *rules = source->rules;
    atomic_fetch_add(&rules->references, 1);
    *checks = source->checks;
    pthread_mutex_unlock(&source->sharing);
    return rules;
}

uint64_t rules_source_request_check(struct rules_source *source, enum check_depth depth)
{
    if (!source->follows)
        return 0;
    pthread_mutex_lock(&source->sharing);
    uint64_t number = source->wanted[depth] = source->checks_started + 1;
    pthread_mutex_unlock(&source->sharing);
    eventfd_write(source->wake, 1);
    return number;
}

void rules_source_subscribe(struct rules_source *source, int eventfd)
{
    pthread_mutex_lock(&source->sharing);
    source->subscribers =
        xrealloc(source->subscribers, (source->subscriber_count + 1) * sizeof(int));
    source->subscribers[source->subscriber_count++] = eventfd;
    pthread_mutex_unlock(&source->sharing);
}

void rules_source_unsubscribe(struct rules_source *source, int eventfd)
{
    pthread_mutex_lock(&source->sharing);
    for (size_t i = 0; i < source->subscriber_count; i++)
        if (source->subscribers[i] == eventfd)
            source->subscribers[i] = source->subscribers[--source->subscriber_count];
    pthread_mutex_unlock(&source->sharing);
}

int rules_source_program(const struct rules_source *source)
{
    return source->program;
}
