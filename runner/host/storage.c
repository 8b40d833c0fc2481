#include "runner/host/storage.h"

#include <errno.h>
#include <fts.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audit/store/layout.h"
#include "common/file.h"
#include "runner/host/view.h"
#include "runner/path.h"

enum {
    STAT_BLOCK_BYTES = 512
};

bool storage_prepare(struct plan *plan, struct error *error)
{
    const char *storage_dir = plan->request->options->storage_dir;
    if (!storage_dir || plan->request->options->withholds_storage)
        return true;
    if (!file_make_private_folder(storage_dir, error))
        return false;
    const char *parent = path_real(&plan->arena, storage_dir);
    if (!parent)
        return error_errno(error, "cannot use %s", storage_dir);

    AUTO_BUF struct buf name = {0};
    layout_add_name(&name, plan->request->tenant);
    const char *folder = arena_printf(&plan->arena, "%s/%s", parent, buf_text(&name));
    if (!file_make_private_folder(folder, error))
        return false;
    if (plan->privileged && lchown(folder, plan->host_user, plan->host_group) != 0)
        return error_errno(error, "cannot give %s to the sandbox's user", folder);
    plan->storage = folder;
    view_add(plan, BIND_STORAGE, folder, SANDBOX_STORAGE);
    return storage_fits(plan, error) ||
           error_set(error, "%s; remove files there, or raise --disk or --files", error->message);
}

struct usage {
    int64_t bytes;
    int64_t files;
};

/* Returns an errno. It stops early once the usage is over, so a walk is never long. */
static int measure(FTS *walk, const int64_t *limits, struct usage *usage)
{
    for (const FTSENT *entry; usage->bytes <= limits[LIMIT_DISK] &&
                              usage->files <= limits[LIMIT_FILES] && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS || entry->fts_info == FTS_ERR) {
            /* The code may be removing and replacing files meanwhile. */
            if (entry->fts_errno != ENOENT && entry->fts_errno != ENOTDIR)
                return entry->fts_errno;
        } else if (entry->fts_info != FTS_DP && entry->fts_level > FTS_ROOTLEVEL) {
            usage->bytes += entry->fts_statp->st_blocks * STAT_BLOCK_BYTES;
            usage->files++;
        }
    }
    return 0;
}

bool storage_fits(const struct plan *plan, struct error *error)
{
    if (!plan->storage)
        return true;
    const int64_t *limits = plan->request->options->limits;
    struct usage usage = {0};
    char *roots[] = {(char *)plan->storage, NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    int cause = walk ? measure(walk, limits, &usage) : errno;
    if (walk)
        fts_close(walk);

    if (cause != 0)
        return error_set(error, "cannot measure %s: %s", plan->storage, strerror(cause));
    if (usage.files > limits[LIMIT_FILES])
        return error_set(error, "%s holds more than the limit of %" PRId64 " files", plan->storage,
                         limits[LIMIT_FILES]);
    return usage.bytes <= limits[LIMIT_DISK] ||
           error_set(error, "%s holds more than the limit of %" PRId64 " bytes", plan->storage,
                     limits[LIMIT_DISK]);
}
