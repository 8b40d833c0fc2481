#include "proxy/rewriters/request_queue.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "proxy/rewriters/protocol.h"

enum {
    MAX_ATTEMPTS = 5
};

/* Exists while the tenant has requests. */
struct lane {
    struct link link;
    struct chain waiting;
    size_t members;
    size_t running;
    char tenant[];
};

static void move(struct link *link, struct chain *chain)
{
    chain_remove(link);
    chain_append(chain, link);
}

static void wait_in(struct queued_request *queued, struct chain *chain)
{
    queued->waiting_since_us = clock_steady_us();
    move(&queued->link, chain);
}

static struct lane *join_lane(struct request_queue *queue, const char *tenant)
{
    struct lane *lane = map_get_text(&queue->lanes_by_tenant, tenant);
    if (!lane) {
        lane = xcalloc(1, sizeof *lane + strlen(tenant) + 1);
        memcpy(lane->tenant, tenant, strlen(tenant) + 1);
        chain_append(&queue->lanes, &lane->link);
        map_put_text(&queue->lanes_by_tenant, tenant, lane);
    }
    lane->members++;
    return lane;
}

struct queued_request *request_queue_add(struct request_queue *queue,
                                         const struct rewrite_request *request, const char *tenant,
                                         rewrite_done *done, void *context)
{
    struct queued_request *queued = xmalloc(sizeof *queued);
    *queued = (struct queued_request){
        .queue = queue, .lane = join_lane(queue, tenant), .done = done, .context = context};
    if (!request) {
        queued_await_check(queued);
        return queued;
    }
    if (request->length > MAX_SQL_BYTES) {
        queued_refuse(queued, SQLSTATE_OVER_LIMIT, "statement-size",
                      "the statement is larger than the limit of 16 MB",
                      "Split it, or send the data as parameters or with COPY.");
        return queued;
    }
    protocol_add_settings(&queued->question, request);
    buf_add(&queued->question, request->sql, request->length);
    if (!protocol_read_request(&queued->question, &queued->request))
        abort();
    wait_in(queued, &queued->lane->waiting);
    return queued;
}

struct queued_request *request_queue_next(const struct request_queue *queue, size_t share)
{
    CHAIN_EACH(lane, &queue->lanes, struct lane, link) {
        if (lane->running < share && lane->waiting.count)
            return ITEM_OF(lane->waiting.first, struct queued_request, link);
    }
    return NULL;
}

void request_queue_deliver(struct request_queue *queue)
{
    for (struct link *link; (link = chain_shift(&queue->finished));) {
        struct queued_request *queued = ITEM_OF(link, struct queued_request, link);
        struct queued_request taken = *queued;
        queued->template = NULL;
        queued_free(queued);
        if (taken.done)
            taken.done(taken.template, taken.context);
        else if (taken.template)
            template_release(taken.template);
    }
}

void request_queue_free(struct request_queue *queue)
{
    for (struct queued_request *queued; (queued = request_queue_next(queue, SIZE_MAX));)
        move(&queued->link, &queue->finished);
    CHAIN_EACH(queued, &queue->awaiting_check, struct queued_request, link)
        move(&queued->link, &queue->finished);
    CHAIN_EACH(queued, &queue->finished, struct queued_request, link)
        queued_free(queued);
    map_free(&queue->lanes_by_tenant, NULL);
}

void queued_start(struct queued_request *queued)
{
    move(&queued->lane->link, &queued->queue->lanes);
    chain_remove(&queued->link);
    queued->lane->running++;
}

void queued_stop(struct queued_request *queued)
{
    queued->lane->running--;
}

void queued_start_again(struct queued_request *queued)
{
    if (!queued->done)
        queued_free(queued);
    else if (++queued->attempts > MAX_ATTEMPTS)
        queued_refuse(queued, "40001", "schema-changing",
                      "the schema kept changing while this statement was checked", "Try again.");
    else
        wait_in(queued, &queued->lane->waiting);
}

void queued_finish(struct queued_request *queued, struct template *template)
{
    if (queued->template)
        template_release(queued->template);
    queued->template = template;
    move(&queued->link, &queued->queue->finished);
}

void queued_refuse(struct queued_request *queued, const char *sqlstate, const char *rule,
                   const char *message, const char *hint)
{
    struct refusal refusal;
    refusal_set(&refusal, sqlstate, rule, "%s", message);
    refusal_hint(&refusal, "%s", hint);
    queued_finish(queued, template_of_refusal(&refusal));
}

void queued_await_check(struct queued_request *queued)
{
    wait_in(queued, &queued->queue->awaiting_check);
}

void queued_pass_check(struct queued_request *queued)
{
    move(&queued->link, &queued->queue->finished);
}

void queued_free(struct queued_request *queued)
{
    struct lane *lane = queued->lane;
    chain_remove(&queued->link);
    if (--lane->members == 0) {
        chain_remove(&lane->link);
        free(map_remove_text(&queued->queue->lanes_by_tenant, lane->tenant));
    }
    if (queued->template)
        template_release(queued->template);
    buf_free(&queued->question);
    free(queued);
}

void queued_cancel(struct queued_request *queued)
{
    /* One that is running goes on, since stopping it would cost a rewriter. */
    queued->done = NULL;
    if (queued->link.chain)
        queued_free(queued);
}
