#include "proxy/planner/jobs.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "proxy/planner/protocol.h"

enum {
    MAX_ATTEMPTS = 5
};

/* Exists while the tenant has jobs. */
struct lane {
    struct link link;
    struct chain waiting;
    size_t jobs;
    size_t running;
    char tenant[];
};

static void move(struct link *link, struct chain *chain)
{
    chain_remove(link);
    chain_append(chain, link);
}

static void wait_in(struct planner_job *job, struct chain *chain)
{
    job->waiting_since_us = clock_steady_us();
    move(&job->link, chain);
}

static struct lane *join_lane(struct jobs *jobs, const char *tenant)
{
    struct lane *lane = map_get_text(&jobs->lanes_by_tenant, tenant);
    if (!lane) {
        lane = xcalloc(1, sizeof *lane + strlen(tenant) + 1);
        memcpy(lane->tenant, tenant, strlen(tenant) + 1);
        chain_append(&jobs->lanes, &lane->link);
        map_put_text(&jobs->lanes_by_tenant, tenant, lane);
    }
    lane->jobs++;
    return lane;
}

struct planner_job *jobs_add(struct jobs *jobs, const struct rewrite_request *request,
                             const char *tenant, planner_done *done, void *context)
{
    struct planner_job *job = xmalloc(sizeof *job);
    *job = (struct planner_job){
        .jobs = jobs, .lane = join_lane(jobs, tenant), .done = done, .context = context};
    if (!request) {
        job_await_check(job);
        return job;
    }
    if (request->length > MAX_SQL_BYTES) {
        job_refuse(job, SQLSTATE_OVER_LIMIT, "statement-size",
                   "the statement is larger than the limit of 16 MB",
                   "Split it, or send the data as parameters or with COPY.");
        return job;
    }
    protocol_add_settings(&job->question, request);
    buf_add(&job->question, request->sql, request->length);
    if (!protocol_read_request(&job->question, &job->request))
        abort();
    wait_in(job, &job->lane->waiting);
    return job;
}

struct planner_job *jobs_next(const struct jobs *jobs, size_t share)
{
    CHAIN_EACH(lane, &jobs->lanes, struct lane, link) {
        if (lane->running < share && lane->waiting.count)
            return ITEM_OF(lane->waiting.first, struct planner_job, link);
    }
    return NULL;
}

void jobs_deliver(struct jobs *jobs)
{
    for (struct link *link; (link = chain_shift(&jobs->finished));) {
        struct planner_job *job = ITEM_OF(link, struct planner_job, link);
        struct planner_job taken = *job;
        job->plan = NULL;
        job_free(job);
        if (taken.done)
            taken.done(taken.plan, taken.context);
        else if (taken.plan)
            template_release(taken.plan);
    }
}

void jobs_free(struct jobs *jobs)
{
    for (struct planner_job *job; (job = jobs_next(jobs, SIZE_MAX));)
        move(&job->link, &jobs->finished);
    CHAIN_EACH(job, &jobs->awaiting_check, struct planner_job, link)
        move(&job->link, &jobs->finished);
    CHAIN_EACH(job, &jobs->finished, struct planner_job, link)
        job_free(job);
    map_free(&jobs->lanes_by_tenant, NULL);
}

void job_start(struct planner_job *job)
{
    move(&job->lane->link, &job->jobs->lanes);
    chain_remove(&job->link);
    job->lane->running++;
}

void job_stop(struct planner_job *job)
{
    job->lane->running--;
}

void job_start_again(struct planner_job *job)
{
    if (!job->done)
        job_free(job);
    else if (++job->attempts > MAX_ATTEMPTS)
        job_refuse(job, "40001", "schema-changing",
                   "the schema kept changing while this statement was checked", "Try again.");
    else
        wait_in(job, &job->lane->waiting);
}

void job_finish(struct planner_job *job, struct template *plan)
{
    if (job->plan)
        template_release(job->plan);
    job->plan = plan;
    move(&job->link, &job->jobs->finished);
}

void job_refuse(struct planner_job *job, const char *sqlstate, const char *rule,
                const char *message, const char *hint)
{
    struct refusal refusal;
    refusal_set(&refusal, sqlstate, rule, "%s", message);
    refusal_hint(&refusal, "%s", hint);
    job_finish(job, template_of_refusal(&refusal));
}

void job_await_check(struct planner_job *job)
{
    wait_in(job, &job->jobs->awaiting_check);
}

void job_pass_check(struct planner_job *job)
{
    move(&job->link, &job->jobs->finished);
}

void job_free(struct planner_job *job)
{
    struct lane *lane = job->lane;
    chain_remove(&job->link);
    if (--lane->jobs == 0) {
        chain_remove(&lane->link);
        free(map_remove_text(&job->jobs->lanes_by_tenant, lane->tenant));
    }
    if (job->plan)
        template_release(job->plan);
    buf_free(&job->question);
    free(job);
}

void planner_cancel(struct planner_job *job)
{
    /* One that is running goes on, since stopping it would cost a helper. */
    job->done = NULL;
    if (job->link.chain)
        job_free(job);
}
