#include "state/jwt/key_source.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/thread.h"
#include "state/jwt/fetch.h"

#define MICROSECONDS(seconds) ((seconds)*INT64_C(1000000))
#define LEAST_GAP_S 5
#define LONGEST_GAP_S 300
#define RETRY_US MICROSECONDS(30)

/* Or cutting the proxy off from the issuer would keep a withdrawn key alive for good. */
#define LONGEST_STALE_US MICROSECONDS(86400)

struct key_source {
    unsigned references;
    struct arena arena;
    const char *issuer;
    const char *url; /* NULL for a file */
    const char *ca_file;

    pthread_rwlock_t keys_lock;
    struct public_keys keys;

    bool has_thread;
    pthread_t thread;
    atomic_bool is_starting;
    atomic_bool stopping;
    int64_t fetched_us; /* this and the next are the thread's */
    struct error last_failure;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    bool is_wanted;
    bool is_fetching;
    int64_t next_demand_us; /* INT64_MAX until a demanded fetch has ended */
};

/* Tells the operator once, however long it lasts. "" is for success. */
static void report(struct key_source *source, const char *failure)
{
    if (strcmp(failure, source->last_failure.message) == 0 || source->stopping)
        return;
    fprintf(stderr, "rowfence: issuer %s: %s\n", source->issuer,
            failure[0] ? failure : "jwks_url works again");
    error_set(&source->last_failure, "%s", failure);
}

/* Returns the time until the next fetch. */
static int64_t refresh(struct key_source *source)
{
    struct error error;
    long gap_s = LONGEST_GAP_S;
    CLEANUP(public_keys_free) struct public_keys fresh = {0};
    bool fetched =
        fetch_jwks(source->url, source->ca_file, &source->stopping, &fresh, &gap_s, &error);
    if (fetched)
        source->fetched_us = clock_steady_us();
    else
        public_keys_free(&fresh);
    bool has_keys = fresh.count > 0;

    if (fetched || clock_steady_us() - source->fetched_us > LONGEST_STALE_US) {
        pthread_rwlock_wrlock(&source->keys_lock);
        struct public_keys old = source->keys;
        source->keys = fresh;
        fresh = old;
        pthread_rwlock_unlock(&source->keys_lock);
    }
    report(source, has_keys  ? ""
                   : fetched ? "jwks_url has no key for ES256, RS256 or EdDSA"
                             : error.message);
    gap_s = gap_s < LEAST_GAP_S ? LEAST_GAP_S : gap_s > LONGEST_GAP_S ? LONGEST_GAP_S : gap_s;
    return has_keys ? MICROSECONDS(gap_s) : RETRY_US;
}

/* Under the lock. Returns false when it is time to stop. */
static bool await_turn(struct key_source *source, int64_t due_us)
{
    const struct timespec due = {due_us / 1000000, due_us % 1000000 * 1000};
    while (!source->is_wanted && !source->stopping &&
           pthread_cond_clockwait(&source->changed, &source->lock, CLOCK_MONOTONIC, &due) == 0)
        continue;
    return !source->stopping;
}

static void *keep_fresh(void *context)
{
    struct key_source *source = context;
    pthread_mutex_lock(&source->lock);
    for (int64_t due_us = 0; await_turn(source, due_us);) {
        source->is_wanted = false;
        source->is_fetching = true;
        pthread_mutex_unlock(&source->lock);
        int64_t gap_us = refresh(source);
        pthread_mutex_lock(&source->lock);
        source->is_fetching = false;
        source->is_starting = false;
        int64_t now = clock_steady_us();
        if (source->next_demand_us == INT64_MAX)
            source->next_demand_us = now + MICROSECONDS(LEAST_GAP_S);
        due_us = now + gap_us;
    }
    pthread_mutex_unlock(&source->lock);
    return NULL;
}

static bool is_same(const char *one, const char *other)
{
    return one && other ? strcmp(one, other) == 0 : one == other;
}

static struct key_source *share(struct key_source *source)
{
    source->references++;
    pthread_mutex_lock(&source->lock);
    source->is_wanted = true;
    pthread_cond_signal(&source->changed);
    pthread_mutex_unlock(&source->lock);
    return source;
}

static bool start_fetching(struct key_source *source, const struct issuer_options *options,
                           struct error *error)
{
    source->issuer = arena_strdup(&source->arena, options->name);
    source->url = arena_strdup(&source->arena, options->jwks_url);
    source->ca_file = options->ca_file ? arena_strdup(&source->arena, options->ca_file) : NULL;
    source->is_wanted = true;
    source->is_starting = true;
    source->has_thread = fetch_check_url(source->url, error) &&
                         thread_start(&source->thread, "jwks", keep_fresh, source, error);
    return source->has_thread;
}

struct key_source *key_source_open(const struct issuer_options *options, struct key_source *earlier,
                                   struct error *error)
{
    if (earlier && earlier->url && is_same(earlier->url, options->jwks_url) &&
        is_same(earlier->ca_file, options->ca_file))
        return share(earlier);

    struct key_source *source = xmalloc(sizeof *source);
    *source = (struct key_source){.references = 1,
                                  .keys_lock = PTHREAD_RWLOCK_INITIALIZER,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .changed = PTHREAD_COND_INITIALIZER};
    if (options->key_file ? fetch_key_file(options->key_file, &source->keys, error)
                          : start_fetching(source, options, error))
        return source;
    key_source_release(source);
    return NULL;
}

void key_source_release(struct key_source *source)
{
    if (!source || --source->references)
        return;
    if (source->has_thread) {
        pthread_mutex_lock(&source->lock);
        source->stopping = true;
        pthread_cond_signal(&source->changed);
        pthread_mutex_unlock(&source->lock);
        pthread_join(source->thread, NULL);
    }
    public_keys_free(&source->keys);
    arena_free(&source->arena);
    free(source);
}

const struct public_keys *key_source_lock(struct key_source *source)
{
    pthread_rwlock_rdlock(&source->keys_lock);
    return &source->keys;
}

void key_source_unlock(struct key_source *source)
{
    pthread_rwlock_unlock(&source->keys_lock);
}

bool key_source_demand(struct key_source *source)
{
    pthread_mutex_lock(&source->lock);
    bool is_under_way = source->is_wanted || source->is_fetching;
    if (source->url && !is_under_way && clock_steady_us() >= source->next_demand_us) {
        source->next_demand_us = INT64_MAX;
        source->is_wanted = is_under_way = true;
        pthread_cond_signal(&source->changed);
    }
    pthread_mutex_unlock(&source->lock);
    return is_under_way;
}

bool key_source_is_fetching(struct key_source *source)
{
    pthread_mutex_lock(&source->lock);
    bool is_under_way = source->is_wanted || source->is_fetching;
    pthread_mutex_unlock(&source->lock);
    return is_under_way;
}

bool key_source_is_starting(const struct key_source *source)
{
    return source->is_starting;
}
