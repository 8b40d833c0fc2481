#include "runner/diagnose.h"

#include "runner/host/prepare.h"
#include "runner/obstacle.h"
#include "runner/sandbox.h"

static void add_finding(struct diagnosis *diagnosis, enum stage stage, const struct error *problem,
                        bool stops_runs)
{
    struct obstacle obstacle = obstacle_at(stage);
    diagnosis->findings[diagnosis->count++] =
        (struct host_finding){obstacle.rule, stops_runs, *problem, obstacle.remedy};
}

/* Builds a sandbox, in which a process takes on every restriction and then exits. */
static bool try_sandbox(struct sandbox *sandbox, struct init_report *report)
{
    if (!sandbox_create(sandbox, report))
        return false;
    sandbox_start(sandbox);
    struct descriptors descriptors;
    while (sandbox_hear(sandbox, report, &descriptors)) {
        descriptors_close(&descriptors);
        if (report->kind != REPORT_STARTED)
            return report->kind == REPORT_ENDED;
    }
    report->stage = STAGE_NAMESPACES;
    return error_set(&report->error, "the sandbox was killed while it was being built");
}

void runner_diagnose(const struct runner_options *options, struct diagnosis *diagnosis)
{
    diagnosis->count = 0;
    struct run_result result;
    result_init(&result);
    struct run_request request = {.options = options};
    struct sandbox sandbox = {0};
    plan_init(&sandbox.plan, &request);

    struct init_report report;
    cgroup_begin(&sandbox.cgroup, options, result.run);
    if (!cgroup_complete(&sandbox.cgroup, options, sandbox.plan.weak, &report.error))
        add_finding(diagnosis, STAGE_CGROUP, &report.error, !options->allow_weak_limits);
    if (!try_sandbox(&sandbox, &report))
        add_finding(diagnosis, report.stage, &report.error, true);

    cgroup_close(&sandbox.cgroup);
    sandbox_destroy(&sandbox);
    streams_finish(&sandbox.streams);
    cgroup_remove(&sandbox.cgroup);
    plan_free(&sandbox.plan);
}
