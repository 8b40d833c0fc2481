#include "audit/monitor/retention.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audit/monitor/worker.h"
#include "audit/read/record.h"
#include "audit/read/verify.h"
#include "audit/store/layout.h"
#include "audit/timestamp.h"
#include "common/clock.h"
#include "common/file.h"

enum {
    SWEEP_EVERY_MS = 3600 * 1000,
    READ_CHUNK = 16 * 1024,
};

struct retention {
    const struct log_root *root;
    _Atomic int64_t keep_ms;
    struct worker worker;
};

/* The signed stand-in tells verification that the chain's beginning went by age, not by hand. */
static bool write_stand_in(const struct log_root *root, const char *chain, int64_t number,
                           const struct chain_link *last)
{
    AUTO_BUF struct buf line = {0};
    seal_add_expiry(&root->key, chain, last, &line);
    AUTO_FREE char *draft = layout_file(chain, number, ".draft");
    AUTO_FREE char *path = layout_file(chain, number, LAYOUT_EXPIRED);
    int flags = O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC;
    AUTO_CLOSE int file = openat(root->state, draft, flags, 0600);
    AUTO_CLOSE int folder = openat(root->state, chain, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return file >= 0 && file_write_all(file, line.data, line.length) && fsync(file) == 0 &&
           renameat(root->state, draft, root->state, path) == 0 && fsync(folder) == 0;
}

static bool remove_file(const struct log_root *root, const char *chain, int64_t number,
                        const char *suffix)
{
    AUTO_FREE char *path = layout_file(chain, number, suffix);
    return unlinkat(root->state, path, 0) == 0 || errno == ENOENT;
}

enum age {
    AGE_YOUNG,
    AGE_OLD,
    AGE_UNPROVEN,
};

/*
 * Goes by the times in the records, and only once they verify: else whoever can edit a date could
 * have evidence deleted for them. A young file costs one line.
 */
static enum age read_age(const struct log_root *root, struct lines *lines, int64_t before_us,
                         struct chain_link *last)
{
    int64_t number = lines->number;
    if (!verify_start(&root->key, lines, last))
        return AGE_UNPROVEN;
    struct line line;
    AUTO_RECORD struct record record = {0};
    for (enum line_kind kind; (kind = lines_next(lines, &line)) != LINE_END;) {
        if (kind == LINE_FAILED)
            return AGE_UNPROVEN;
        if (kind == LINE_TORN || lines->number != number)
            break;
        if (record_parse(line.text, line.length, &record) && record.time_us >= before_us)
            return AGE_YOUNG;
        if (!verify_step(&root->key, &line, last))
            return AGE_UNPROVEN;
    }
    return AGE_OLD;
}

/* A writer that holds a file of an earlier day will move on before it writes again. */
static bool is_in_use(int file)
{
    struct stat status;
    return flock(file, LOCK_EX | LOCK_NB) != 0 &&
           (fstat(file, &status) != 0 || !status.st_size ||
            status.st_mtime * SECOND_US / DAY_US >= clock_wall_us() / DAY_US);
}

static enum age judge_oldest(const struct log_root *root, const char *chain, int64_t before_us,
                             struct chain_link *last)
{
    struct lines lines;
    enum age age = lines_open(&lines, root->state, chain, READ_CHUNK)
                       ? read_age(root, &lines, before_us, last)
                       : AGE_UNPROVEN;
    lines_close(&lines);
    return age;
}

bool retention_expire_oldest(const struct log_root *root, const char *chain, int64_t before_us,
                             bool *expired, struct error *error)
{
    *expired = false;
    struct chain_files files;
    if (!layout_scan_chain(root->state, chain, 0, &files))
        return error_errno(error, "cannot list %s", chain);
    if (!files.oldest)
        return true;
    AUTO_FREE char *path = layout_file(chain, files.oldest, LAYOUT_RECORDS);
    AUTO_CLOSE int file = openat(root->state, path, O_RDONLY | O_CLOEXEC);
    /* A crash can leave a file beside its own stand-in. */
    struct chain_link last = {0};
    enum age age = AGE_OLD;
    if (files.oldest > files.expired)
        age = judge_oldest(root, chain, before_us, &last);
    /* Look again under the lock, since a writer may have added to the file in between. */
    if (age == AGE_OLD && files.oldest > files.expired && files.oldest == files.newest)
        age = is_in_use(file) ? AGE_YOUNG : judge_oldest(root, chain, before_us, &last);
    if (age == AGE_UNPROVEN)
        return error_set(error, "%s is kept, because it fails `rowfence log --verify`", path);
    if (age == AGE_YOUNG)
        return true;

    *expired = (!last.seq || (write_stand_in(root, chain, files.oldest, &last) &&
                              remove_file(root, chain, files.expired, LAYOUT_EXPIRED))) &&
               remove_file(root, chain, files.oldest, LAYOUT_RECORDS);
    return *expired || error_errno(error, "cannot delete %s", path);
}

static void sweep(struct retention *retention, int64_t keep_ms)
{
    const struct log_root *root = retention->root;
    AUTO_ARENA struct arena arena = {0};
    path_list chains = {0};
    struct error error;
    if (!layout_list_all_chains(root->state, &arena, &chains))
        perror("rowfence: retention: cannot list the audit log");
    int64_t before_us = clock_wall_us() - keep_ms * 1000;
    for (size_t i = 0; i < chains.count; i++) {
        for (bool expired = true; expired && !retention->worker.stopping;) {
            if (!retention_expire_oldest(root, chains.items[i], before_us, &expired, &error))
                fprintf(stderr, "rowfence: retention: %s\n", error.message);
        }
    }
}

static void *run(void *context)
{
    struct retention *retention = context;
    while (!retention->worker.stopping) {
        int64_t keep_ms = retention->keep_ms;
        if (keep_ms) {
            /* The lock keeps two replicas from sweeping one state_dir at once. */
            AUTO_CLOSE int lock =
                openat(retention->root->state, LAYOUT_ROOT, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
            log_root_act_as_owner(retention->root);
            if (lock >= 0 && (flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK))
                sweep(retention, keep_ms);
            log_root_act_as_self(retention->root);
        }
        worker_wait(&retention->worker,
                    keep_ms && keep_ms < SWEEP_EVERY_MS ? (int)keep_ms : SWEEP_EVERY_MS);
    }
    return NULL;
}

struct retention *retention_start(const struct log_root *root, int64_t keep_ms, struct error *error)
{
    struct retention *retention = xcalloc(1, sizeof *retention);
    retention->root = root;
    retention->keep_ms = keep_ms;
    if (worker_start(&retention->worker, "retention", run, retention, error))
        return retention;
    free(retention);
    return NULL;
}

void retention_configure(struct retention *retention, int64_t keep_ms)
{
    if (atomic_exchange(&retention->keep_ms, keep_ms) != keep_ms)
        worker_wake(&retention->worker);
}

void retention_stop(struct retention *retention)
{
    if (retention)
        worker_stop(&retention->worker);
    free(retention);
}
