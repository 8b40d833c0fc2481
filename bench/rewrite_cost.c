/*
 * rewrite-cost CONFIGURATION REPEATS < SQL
 *
 * Prints, as JSON, what rewriting the statement costs: a miss with its trip to the rewriter, a hit
 * by shape, the start of a rewriter, and the rewriter's peak memory. bench/rewriter.py runs it.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cli/config/config.h"
#include "common/clock.h"
#include "common/file.h"
#include "proxy/rewriters/cache.h"
#include "proxy/rewriters/oneshot.h"

static int ascending(const void *left, const void *right)
{
    int64_t difference = *(const int64_t *)left - *(const int64_t *)right;
    return (difference > 0) - (difference < 0);
}

static int64_t time_plan(struct oneshot *oneshot, const struct rewrite_request *request)
{
    int64_t started = clock_steady_us();
    struct template *plan = oneshot_rewrite(oneshot, request);
    int64_t took = clock_steady_us() - started;
    if (plan->refusal) {
        fprintf(stderr, "refused: %s\n", plan->refusal->message);
        exit(EXIT_FAILURE);
    }
    template_release(plan);
    return took;
}

static int64_t median_miss_us(struct oneshot *oneshot, struct rewrite_request request,
                              size_t repeats)
{
    AUTO_FREE int64_t *times = xcalloc(repeats, sizeof *times);
    for (size_t i = 0; i < repeats; i++) {
        request.lock_timeout_ms++; /* a part of the key, so the text looks new */
        times[i] = time_plan(oneshot, &request);
    }
    qsort(times, repeats, sizeof *times, ascending);
    return times[repeats / 2];
}

/* The text ends in a number. Another digit there moves the plan: the dearer kind of hit. */
static double mean_hit_us(struct oneshot *oneshot, struct rewrite_request request, size_t repeats)
{
    struct template_cache *cache = template_cache_new((size_t)1 << 30);
    struct template *plan = oneshot_rewrite(oneshot, &request);
    template_cache_put(cache, &request, plan);
    AUTO_FREE char *longer = xasprintf("%s0", request.sql);
    request.sql = longer;
    request.length++;

    int64_t started = clock_steady_us();
    for (size_t i = 0; i < repeats && plan; i++) {
        template_release(plan);
        plan = template_cache_get(cache, &request);
    }
    double mean = plan ? (double)(clock_steady_us() - started) / (double)repeats : -1;
    if (plan)
        template_release(plan);
    template_cache_free(cache);
    return mean;
}

static pid_t rewriter_pid(void)
{
    struct error error;
    AUTO_BUF struct buf children = {0};
    if (!file_read("/proc/thread-self/children", 4096, &children, &error))
        abort();
    return (pid_t)strtol(buf_text(&children), NULL, 10);
}

/* Of this process and its rewriter. A busy host disturbs it less than it does the wall clock. */
static double processor_us(void)
{
    clockid_t clock;
    struct timespec own;
    struct timespec rewriter;
    if (clock_getcpuclockid(rewriter_pid(), &clock) != 0 || clock_gettime(clock, &rewriter) != 0 ||
        clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &own) != 0)
        abort();
    return (double)(own.tv_sec + rewriter.tv_sec) * 1e6 +
           (double)(own.tv_nsec + rewriter.tv_nsec) / 1e3;
}

static long rewriter_peak_kb(void)
{
    struct error error;
    AUTO_BUF struct buf status = {0};
    AUTO_FREE char *path = xasprintf("/proc/%d/status", rewriter_pid());
    const char *line =
        file_read(path, 65536, &status, &error) ? strstr(status.data, "VmHWM:") : NULL;
    return line ? strtol(line + strlen("VmHWM:"), NULL, 10) : -1;
}

int main(int argc, char **argv)
{
    struct error error = {"usage: rewrite-cost CONFIGURATION REPEATS < SQL"};
    AUTO_BUF struct buf sql = {0};
    size_t repeats = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
    struct config *config =
        repeats && file_read_descriptor(STDIN_FILENO, "the SQL", MAX_SQL_BYTES, &sql, &error)
            ? config_load(argv[1], &error)
            : NULL;
    int64_t started = clock_steady_us();
    AUTO_ONESHOT struct oneshot *oneshot =
        config ? oneshot_open(config->proxy.upstream, &config->policy, &error) : NULL;
    int64_t load_us = clock_steady_us() - started;
    config_free(config);
    if (!oneshot) {
        fprintf(stderr, "%s\n", error.message);
        return EXIT_FAILURE;
    }

    int64_t start_us = time_plan(oneshot, &(struct rewrite_request){.sql = "SELECT", .length = 6});
    const struct rewrite_request request = {buf_text(&sql), sql.length, .may_write = true};
    double before_us = processor_us();
    int64_t miss_us = median_miss_us(oneshot, request, repeats);
    double miss_cpu_us = (processor_us() - before_us) / (double)repeats;
    double hit_us = mean_hit_us(oneshot, request, repeats * 20);
    printf("{\"load_us\":%lld,\"start_us\":%lld,\"miss_us\":%lld,\"miss_cpu_us\":%.0f,"
           "\"hit_us\":%.3f,\"peak_kb\":%ld}\n",
           (long long)load_us, (long long)start_us, (long long)miss_us, miss_cpu_us, hit_us,
           rewriter_peak_kb());
    return EXIT_SUCCESS;
}
