/*
 * A job waits in its tenant's lane, runs in a helper, may wait for a look at the schema, and is
 * then delivered. Lanes take turns, so that no tenant's statements keep another's waiting.
 */
#pragma once

#include "common/chain.h"
#include "common/map.h"
#include "proxy/planner/source.h"

/* A zeroed struct is empty. */
struct jobs {
    struct map lanes_by_tenant;
    struct chain lanes; /* whoever was served longest ago comes first */
    struct chain awaiting_check;
    struct chain finished;
};

struct planner_job {
    struct link link; /* in no chain while it runs */
    struct jobs *jobs;
    struct lane *lane;
    struct buf question;
    struct rewrite_request request; /* points into the question */
    planner_done *done;             /* NULL once cancelled */
    void *context;
    struct template *plan;
    int attempts;
    int64_t waiting_since_us;
    uint64_t check; /* the look at the schema that it asked for */
    enum check_depth depth;
};

/* Without a request, the job is only to await a check. */
NEVER_NULL struct planner_job *jobs_add(struct jobs *jobs, const struct rewrite_request *request,
                                        const char *tenant, planner_done *done, void *context);
/* The next waiting job of a tenant that has fewer than `share` running, or NULL. */
struct planner_job *jobs_next(const struct jobs *jobs, size_t share);
void jobs_deliver(struct jobs *jobs);
/* Those that are running must be freed first. */
void jobs_free(struct jobs *jobs);

void job_start(struct planner_job *job);
void job_stop(struct planner_job *job);
/* For a job whose rules have changed under it. */
void job_start_again(struct planner_job *job);
/* Takes over the plan. */
void job_finish(struct planner_job *job, struct template *plan);
void job_refuse(struct planner_job *job, const char *sqlstate, const char *rule,
                const char *message, const char *hint);
/* Holds a finished job back, until its `check` is done. */
void job_await_check(struct planner_job *job);
void job_pass_check(struct planner_job *job);
void job_free(struct planner_job *job);
