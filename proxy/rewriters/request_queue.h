/*
 * A request waits in its tenant's lane, runs in a rewriter, may wait for a look at the schema, and
 * is then delivered. Lanes take turns, so that no tenant's statements keep another's waiting.
 */
#pragma once

#include "common/chain.h"
#include "common/map.h"
#include "loader/loader.h"
#include "plan/template.h"

typedef void rewrite_done(struct template *template, void *context);

/* A zeroed struct is empty. */
struct request_queue {
    struct map lanes_by_tenant;
    struct chain lanes; /* whoever was served longest ago comes first */
    struct chain awaiting_check;
    struct chain finished;
};

struct queued_request {
    struct link link; /* in no chain while it runs */
    struct request_queue *queue;
    struct lane *lane;
    struct buf question;
    struct rewrite_request request; /* points into the question */
    rewrite_done *done;             /* NULL once cancelled */
    void *context;
    struct template *template;
    int attempts;
    int64_t waiting_since_us;
    uint64_t check; /* the look at the schema that it asked for */
    enum check_depth depth;
};

/* Without a text to rewrite, it only awaits a check. */
NEVER_NULL struct queued_request *request_queue_add(struct request_queue *queue,
                                                    const struct rewrite_request *request,
                                                    const char *tenant, rewrite_done *done,
                                                    void *context);
/* The next waiting request of a tenant that has fewer than `share` running, or NULL. */
struct queued_request *request_queue_next(const struct request_queue *queue, size_t share);
void request_queue_deliver(struct request_queue *queue);
/* Those that are running must be freed first. */
void request_queue_free(struct request_queue *queue);

void queued_start(struct queued_request *queued);
void queued_stop(struct queued_request *queued);
/* For a request whose rules have changed under it. */
void queued_start_again(struct queued_request *queued);
/* Takes over the template. */
void queued_finish(struct queued_request *queued, struct template *template);
void queued_refuse(struct queued_request *queued, const char *sqlstate, const char *rule,
                   const char *message, const char *hint);
/* Holds a finished request back, until its `check` is done. */
void queued_await_check(struct queued_request *queued);
void queued_pass_check(struct queued_request *queued);
/* `done` will not be called. */
void queued_cancel(struct queued_request *queued);
void queued_free(struct queued_request *queued);
