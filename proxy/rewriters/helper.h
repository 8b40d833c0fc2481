/* One confined process, as its rewriter pool's event loop sees it. */
#pragma once

#include "common/buf.h"
#include "common/error.h"

struct event_base;
struct helper;

enum helper_outcome {
    HELPER_REPLIED,
    HELPER_STALLED, /* it used up its budget, or stopped running */
    HELPER_DIED,    /* or broke the protocol; this can also happen between questions */
};

/*
 * Called from the loop. `reply` is untrusted, and lasts until the callback returns. After any
 * outcome but a reply, the helper can only be stopped.
 */
typedef void helper_callback(enum helper_outcome outcome, const char *reply, size_t length,
                             void *context);

/* `program` is an open descriptor of the executable. */
MUST_CHECK struct helper *helper_start(int program, struct event_base *base,
                                       helper_callback *callback, void *context,
                                       struct error *error);
/* One question at a time, with a budget of processor time. */
void helper_ask(struct helper *helper, const struct buf *question, int64_t budget_ms);
/* The same without a copy, so the rules must last until the reply or helper_stop(). */
void helper_give_rules(struct helper *helper, const struct buf *rules, int64_t budget_ms);

/*
 * Kills the process, and ends the callbacks. A large process takes a while to die, so the loop
 * goes on meanwhile; `gone` is then called, and should call helper_free().
 */
void helper_stop(struct helper *helper, void (*gone)(void *context));
/* Kills the process and waits for it. */
void helper_free(struct helper *helper);
