/* Gets plans for the event loops: from a cache, or else from confined helper processes. */
#pragma once

#include "plan/template.h"
#include "policy/ruleset.h"

struct event_base;

/* The rule of a refusal that is no fault of the statement: no helper could be started. */
#define RULE_NAME_NO_PLANNER "planner-unavailable"

/* One for each upstream server, shared by all threads. A thread of its own follows the schema. */
struct rules_source;

/* Blocks. Fails when the server cannot be read or a rule does not fit it. Copies its arguments. */
MUST_CHECK struct rules_source *rules_source_open(const char *upstream, const struct policy *policy,
                                                  struct error *error);
/* Blocks. On failure the old policy stays in force. */
MUST_CHECK bool rules_source_reload(struct rules_source *source, const struct policy *policy,
                                    struct error *error);
/* Fails, naming them, when any rules do not fit the database. */
MUST_CHECK bool rules_fit(const struct ruleset *ruleset, struct error *error);
/* Leaves the database alone until the next reload. */
void rules_source_suspend(struct rules_source *source);
/* After its planners are freed. */
void rules_source_close(struct rules_source *source);

/* One for each event loop and source, used on that loop's thread only. Nothing here blocks. */
struct planner;
struct planner_job;

MUST_CHECK struct planner *planner_new(struct rules_source *source, struct event_base *base,
                                       struct error *error);
void planner_free(struct planner *planner);

/*
 * Grows when the policy or the schema changes, but never in the middle of another's callback. A
 * plan from an earlier generation must not run.
 */
uint64_t planner_generation(struct planner *planner);
/* Valid while the generation stays the same. */
const struct ruleset *planner_ruleset(struct planner *planner);

/*
 * Until when, on the steady clock, the ruleset may be relied on without a check. It moves on with
 * each look at the schema, and into the past as soon as a change is seen. For a write it
 * is ten times as long as the last quick check took, from its start, and 0.1 s at the most.
 */
int64_t planner_current_until(struct planner *planner, bool for_write);

/* A plan for the caller to release, or NULL when the cache has none. */
struct template *planner_cached(struct planner *planner, const struct rewrite_request *request);

/*
 * Calls `done` once, later, from the loop, with a plan of the current generation for it to release.
 * A crash or a missed deadline gives a plan that is a refusal. Copies the request. Jobs are queued
 * fairly between tenants. `done` may submit and cancel jobs, but not free the planner.
 *
 * A plan that uses the schema comes only after a check for new code that began after this call.
 */
typedef void planner_done(struct template *plan, void *context);
NEVER_NULL struct planner_job *planner_submit(struct planner *planner,
                                              const struct rewrite_request *request,
                                              const char *tenant, planner_done *done,
                                              void *context);
/* The check alone. `done` gets NULL, or a plan that is a refusal. */
NEVER_NULL struct planner_job *planner_check(struct planner *planner, const char *tenant,
                                             planner_done *done, void *context);
/* `done` will not be called. */
void planner_cancel(struct planner_job *job);
