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

enum {
    CHECK_INTERVAL_MS = 1000,
    /* Tenants can ask for checks, so each is followed by a rest of some times its own length. */
    LEAST_REST_MS = 20,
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
    struct buf version;
    bool suspended;

    /* Held only briefly, and after `reading`: event loops take it. */
    pthread_mutex_t sharing;
    struct rules *rules;
    uint64_t checks_started;
    uint64_t checks_done;
    uint64_t check_wanted;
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

static void publish(struct rules_source *source, struct rules *rules)
{
    struct rules *old = source->rules;
    rules->generation = old ? old->generation + 1 : 1;
    atomic_fetch_add(&rules->references, 1);
    pthread_mutex_lock(&source->sharing);
    source->rules = rules;
    notify_subscribers(source);
    pthread_mutex_unlock(&source->sharing);
    rules_release(old);
}

static bool ask_server(struct rules_source *source, const char *sql, struct buf *out,
                       struct error *error)
{
    /* A kept connection may have ended with a restart, and then deserves a second try. */
    if (source->connection && database_value(source->connection, sql, source->stop, out, error))
        return true;
    database_close_at(&source->connection);
    if (poll(&(struct pollfd){source->stop, POLLIN, 0}, 1, 0) > 0)
        return error_set(error, "stopping");
    source->connection = database_connect(source->upstream, error);
    if (source->connection && database_value(source->connection, sql, source->stop, out, error))
        return true;
    database_close_at(&source->connection);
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

/* Needs `reading`. Publishes new rules if the policy or the schema differs from those in force. */
static bool refresh(struct rules_source *source, const struct buf *policy, bool must_fit,
                    struct error *error)
{
    /* The version comes first, so that a change between the two queries is seen next time. */
    AUTO_BUF struct buf version = {0};
    if (!ask_server(source, catalog_version_sql, &version, error))
        return false;
    if (!must_fit && source->rules && same_bytes(&version, &source->version))
        return true;

    CLEANUP(release_rules_at) struct rules *rules = xcalloc(1, sizeof *rules);
    atomic_init(&rules->references, 1);
    copy_bytes(&rules->encoded, policy);
    if (!ask_server(source, catalog_snapshot_sql, &rules->encoded, error))
        return false;
    rules->ruleset = protocol_read_rules(&rules->encoded, error);
    if (!rules->ruleset || (must_fit && !rules_fit(rules->ruleset, error)))
        return false;
    if (!source->rules || !same_bytes(&rules->encoded, &source->rules->encoded))
        publish(source, rules);
    copy_bytes(&source->version, &version);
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
static void look_at_schema(struct rules_source *source, struct error *complaint)
{
    struct error error;
    if (!refresh(source, &source->policy, false, &error))
        error_set(complaint, "the last known schema stays in use: %s", error.message);
    else if (!rules_fit(source->rules->ruleset, &error))
        error_set(complaint, "after a schema change, what these rules name is out of reach:\n%s",
                  error.message);
}

static void check_schema(struct rules_source *source, struct error *complaint)
{
    pthread_mutex_lock(&source->sharing);
    uint64_t number = ++source->checks_started;
    pthread_mutex_unlock(&source->sharing);

    *complaint = (struct error){0};
    pthread_mutex_lock(&source->reading);
    if (!source->suspended)
        look_at_schema(source, complaint);
    pthread_mutex_unlock(&source->reading);

    pthread_mutex_lock(&source->sharing);
    source->checks_done = number;
    if (source->check_wanted >= number)
        notify_subscribers(source);
    pthread_mutex_unlock(&source->sharing);
}

/* Returns false when the source is closing. */
static bool rest(struct rules_source *source, int milliseconds, bool until_woken)
{
    struct pollfd watched[] = {{source->stop, POLLIN, 0}, {source->wake, POLLIN, 0}};
    poll(watched, until_woken ? 2 : 1, milliseconds);
    eventfd_t count;
    if (watched[1].revents)
        eventfd_read(source->wake, &count);
    return !watched[0].revents;
}

static void *follow_schema(void *context)
{
    struct rules_source *source = context;
    struct error last_complaint = {0};
    while (rest(source, CHECK_INTERVAL_MS, true)) {
        struct error complaint;
        int64_t started_us = clock_steady_us();
        check_schema(source, &complaint);
        int64_t rest_ms = LEAST_REST_MS + (clock_steady_us() - started_us) / 1000 * REST_FACTOR;
        if (!rest(source, 0, false))
            break;
        report(&last_complaint, &complaint);
        if (!rest(source, rest_ms < CHECK_INTERVAL_MS ? (int)rest_ms : CHECK_INTERVAL_MS, false))
            break;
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
    buf_free(&source->version);
    free(source->subscribers);
    free(source->upstream);
    free(source);
}

struct rules *rules_source_current(struct rules_source *source, uint64_t *checks_done)
{
    pthread_mutex_lock(&source->sharing);
    struct rules *rules = source->rules;
    atomic_fetch_add(&rules->references, 1);
    *checks_done = source->checks_done;
    pthread_mutex_unlock(&source->sharing);
    return rules;
}

uint64_t rules_source_request_check(struct rules_source *source)
{
    if (!source->follows)
        return 0;
    pthread_mutex_lock(&source->sharing);
    uint64_t number = source->check_wanted = source->checks_started + 1;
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
