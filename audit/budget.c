#include "audit/budget.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "audit/options.h"
#include "audit/store/layout.h"
#include "audit/timestamp.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/owner.h"
#include "state/reserve.h"

#define BUDGETS_FOLDER "audit-budgets"

enum {
    /*
     * No fixed number is both safe on a small disk and above one busy tenant's use on a large one.
     * Whoever writes a quarter of the free space each day would fill the disk within the week.
     */
    SHARE_OF_FREE_SPACE = 4,
    LEAST_BYTES = 16 * 1024 * 1024,
    LEAST_BYTES_PER_SECOND = 64 * 1024,
    MOST_UNSHARED_BYTES = 256 * 1024,
};

static int64_t at_least(int64_t least, int64_t value)
{
    return value > least ? value : least;
}

/* The log's folder may be a disk of its own. */
static int64_t free_bytes(const struct log_root *root)
{
    AUTO_CLOSE int folder = openat(root->state, LAYOUT_ROOT, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return disk_free_bytes(folder < 0 ? root->state : folder);
}

static void measure(struct allowance *allowance, const struct log_root *root, int64_t now)
{
    if (now >= allowance->measured_us && now - allowance->measured_us < SECOND_US)
        return;
    allowance->measured_us = now;
    bool is_automatic = allowance->configured == AUDIT_BUDGET_AUTOMATIC;
    allowance->bytes = is_automatic ? at_least(LEAST_BYTES, free_bytes(root) / SHARE_OF_FREE_SPACE)
                                    : allowance->configured;
    allowance->bytes_per_second = at_least(is_automatic ? LEAST_BYTES_PER_SECOND : 1,
                                           allowance->bytes / (DAY_US / SECOND_US));
}

/* By whole seconds, so that frequent calls lose nothing to rounding. */
static void drain(struct budget *budget, const struct allowance *allowance, int64_t now)
{
    int64_t seconds = (now - budget->drained_us) / SECOND_US;
    if (seconds < 0 || seconds > budget->level / allowance->bytes_per_second) {
        budget->level = seconds < 0 ? budget->level : 0;
        budget->drained_us = now;
    } else {
        budget->level -= seconds * allowance->bytes_per_second;
        budget->drained_us += seconds * SECOND_US;
    }
}

static void bring_up_to_date(struct budget *budget, struct allowance *allowance,
                             const struct log_root *root)
{
    int64_t now = clock_wall_us();
    measure(allowance, root, now);
    drain(budget, allowance, now);
}

bool budget_spend(struct budget *budget, struct allowance *allowance, const struct log_root *root,
                  size_t bytes)
{
    /* Until it is shared, it counts as spent at that later time. */
    if (!budget->unshared)
        bring_up_to_date(budget, allowance, root);
    budget->level += (int64_t)bytes;
    budget->unshared += (int64_t)bytes;
    return budget->unshared >= MOST_UNSHARED_BYTES || budget->level > allowance->bytes;
}

void budget_share(struct budget *budget, struct allowance *allowance, const struct log_root *root,
                  const char *tenant)
{
    bring_up_to_date(budget, allowance, root);
    AUTO_BUF struct buf name = {0};
    if (tenant)
        layout_add_name(&name, tenant);
    AUTO_CLOSE int folder = owner_open_folder(root->state, BUDGETS_FOLDER);
    AUTO_CLOSE int file =
        folder < 0 ? -1 : owner_open_file(folder, tenant ? buf_text(&name) : "@several", O_RDWR);
    /* An event loop must not wait for a process that was stopped while it held the lock. */
    if (file < 0 || flock(file, LOCK_EX | LOCK_NB) != 0)
        return;

    struct budget shared;
    if (pread(file, &shared, sizeof shared, 0) != (ssize_t)sizeof shared || shared.level < 0 ||
        shared.level > INT64_MAX / 2 || shared.drained_us < 0)
        shared = (struct budget){0};
    drain(&shared, allowance, clock_wall_us());
    shared.level += budget->unshared;
    shared.unshared = 0;
    if (pwrite(file, &shared, sizeof shared, 0) == (ssize_t)sizeof shared)
        *budget = shared;
    flock(file, LOCK_UN); /* a forked child may share the descriptor */
}

int64_t budget_wait_us(struct budget *budget, struct allowance *allowance,
                       const struct log_root *root)
{
    bring_up_to_date(budget, allowance, root);
    int64_t excess = budget->level - allowance->bytes;
    int64_t seconds = excess / allowance->bytes_per_second + 1;
    return excess <= 0 ? 0 : seconds < DAY_US / SECOND_US ? seconds * SECOND_US : DAY_US;
}
