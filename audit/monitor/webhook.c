#include "audit/monitor/webhook.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>

#include "audit/monitor/worker.h"
#include "common/chain.h"
#include "common/clock.h"

enum {
    MOST_QUEUED = 1000,
    MOST_TRIES = 5,
    FIRST_PAUSE_MS = 500, /* each later one is three times as long */
    TIMEOUT_MS = 10000,
    GRACE_US = 1000 * 1000,
};

struct delivery {
    char *url;
    char *json;
    struct link link;
};

struct webhook {
    struct worker worker;
    pthread_mutex_t lock;
    struct chain queue;
    _Atomic uint64_t failures;
    _Atomic int64_t give_up_us; /* set when stopping */
};

static bool is_out_of_time(const struct webhook *webhook)
{
    return webhook->worker.stopping && clock_steady_us() > webhook->give_up_us;
}

static int on_progress(void *webhook, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    return is_out_of_time(webhook);
}

static size_t discard(char *bytes, size_t size, size_t count, void *context)
{
    (void)bytes, (void)context;
    return size * count;
}

enum outcome {
    DELIVERED,
    TRY_AGAIN,
    GIVE_UP,
};

/* The error never holds the URL, which is often a credential. */
static enum outcome post(struct webhook *webhook, const struct delivery *delivery,
                         struct error *error)
{
    CURL *curl = curl_easy_init();
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    curl_easy_setopt(curl, CURLOPT_URL, delivery->url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "rowfence/" ROWFENCE_VERSION);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, delivery->json);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, webhook);

    long status = 0;
    long sent = 0;
    CURLcode result = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &sent);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);

    if (status >= 200 && status < 300)
        return DELIVERED;
    if (status) {
        error_set(error, "it answered with status %ld", status);
        return status == 429 || status >= 500 ? TRY_AGAIN : GIVE_UP;
    }
    /* A receiver that took the request and never answered may have acted on it. */
    error_set(error, "%s", curl_easy_strerror(result));
    return sent ? GIVE_UP : TRY_AGAIN;
}

static void pause_for(const struct webhook *webhook, int64_t milliseconds)
{
    int64_t end_ms = clock_steady_us() / 1000 + milliseconds;
    while (!webhook->worker.stopping && (milliseconds = end_ms - clock_steady_us() / 1000) > 0)
        worker_wait(&webhook->worker, (int)milliseconds);
}

static void deliver(struct webhook *webhook, const struct delivery *delivery)
{
    struct error error = {"rowfence is stopping"};
    enum outcome outcome = is_out_of_time(webhook) ? GIVE_UP : post(webhook, delivery, &error);
    int64_t pause_ms = FIRST_PAUSE_MS;
    for (int tries = 1; outcome == TRY_AGAIN && tries < MOST_TRIES && !webhook->worker.stopping;
         tries++, pause_ms *= 3) {
        pause_for(webhook, pause_ms);
        outcome = post(webhook, delivery, &error);
    }
    if (outcome == DELIVERED)
        return;
    webhook->failures++;
    fprintf(stderr, "rowfence: an alert did not reach alerts.webhook: %s\n", error.message);
}

static struct delivery *take_next(struct webhook *webhook)
{
    pthread_mutex_lock(&webhook->lock);
    struct delivery *delivery = ITEM_OF(chain_shift(&webhook->queue), struct delivery, link);
    pthread_mutex_unlock(&webhook->lock);
    return delivery;
}

static void *run(void *context)
{
    struct webhook *webhook = context;
    for (;;) {
        bool stopping = webhook->worker.stopping;
        struct delivery *delivery = take_next(webhook);
        if (delivery) {
            deliver(webhook, delivery);
            free(delivery->url);
            free(delivery->json);
            free(delivery);
        } else if (stopping) {
            return NULL;
        } else {
            worker_wait(&webhook->worker, -1);
        }
    }
}

struct webhook *webhook_start(struct error *error)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        error_set(error, "cannot start libcurl, which alerts.webhook needs");
        return NULL;
    }
    struct webhook *webhook = xcalloc(1, sizeof *webhook);
    pthread_mutex_init(&webhook->lock, NULL);
    if (worker_start(&webhook->worker, "webhook", run, webhook, error))
        return webhook;
    webhook_stop(webhook);
    return NULL;
}

void webhook_stop(struct webhook *webhook)
{
    if (!webhook)
        return;
    webhook->give_up_us = clock_steady_us() + GRACE_US;
    worker_stop(&webhook->worker);
    pthread_mutex_destroy(&webhook->lock);
    free(webhook);
    curl_global_cleanup();
}

void webhook_post(struct webhook *webhook, const char *url, const char *json)
{
    pthread_mutex_lock(&webhook->lock);
    if (webhook->queue.count < MOST_QUEUED) {
        struct delivery *delivery = xcalloc(1, sizeof *delivery);
        delivery->url = xstrdup(url);
        delivery->json = xstrdup(json);
        chain_append(&webhook->queue, &delivery->link);
    } else {
        webhook->failures++;
    }
    pthread_mutex_unlock(&webhook->lock);
    worker_wake(&webhook->worker);
}

uint64_t webhook_failures(const struct webhook *webhook)
{
    return webhook->failures;
}
