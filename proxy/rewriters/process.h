/* One confined process, as its rewriter pool's event loop sees it. */
#pragma once

#include "common/buf.h"
#include "common/error.h"

struct event_base;
struct rewriter_process;

enum process_outcome {
    PROCESS_REPLIED,
    PROCESS_STALLED, /* it used up its budget, or stopped running */
    PROCESS_DIED,    /* or broke the protocol; this can also happen between questions */
};

/*
 * Called from the loop. `reply` is untrusted, and lasts until the callback returns. After any
 * outcome but a reply, the process can only be stopped.
 */
typedef void process_callback(enum process_outcome outcome, const char *reply, size_t length,
                              void *context);

/* `program` is an open descriptor of the executable. */
MUST_CHECK struct rewriter_process *rewriter_process_start(int program, struct event_base *base,
                                                           process_callback *callback,
                                                           void *context, struct error *error);
/* One question at a time, with a budget of processor time. */
void rewriter_process_ask(struct rewriter_process *process, const struct buf *question,
                          int64_t budget_ms);
/* The same without a copy, so the rules must last until the reply or rewriter_process_stop(). */
void rewriter_process_give_rules(struct rewriter_process *process, const struct buf *rules,
                                 int64_t budget_ms);

/*
 * Kills the process, and ends the callbacks. A large process takes a while to die, so the loop
 * goes on meanwhile; `gone` is then called, and should call rewriter_process_free().
 */
void rewriter_process_stop(struct rewriter_process *process, void (*gone)(void *context));
/* Kills the process and waits for it. */
void rewriter_process_free(struct rewriter_process *process);
