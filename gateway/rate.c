/*
 * One file for each tenant, API and rate: a count of calls, and then a ring of the latest calls'
 * times, all as native 64-bit numbers. A call may go ahead when the one whose place it takes has
 * left the window, which makes the limit exact for every window, not only for aligned ones.
 */
#include "gateway/rate.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <openssl/sha.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/buf.h"
#include "common/owner.h"

#define RATE_FOLDER "rates"
#define RATE_FORMAT "v1"

/* The name is a hash, so that no tenant's text reaches a path. */
static int open_ring(const char *state_dir, const struct api *api, const char *tenant)
{
    AUTO_BUF struct buf key = {0};
    buf_printf(&key, "%" PRId64 "%c%s%c%s", api->rate_calls, 0, api->name, 0, tenant);
    unsigned char hash[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)key.data, key.length, hash);

    AUTO_BUF struct buf name = {0};
    buf_add_text(&name, RATE_FORMAT "-");
    buf_add_hex(&name, hash, sizeof hash);

    AUTO_CLOSE int state = open(state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int folder = state < 0 ? -1 : owner_open_folder(state, RATE_FOLDER);
    return folder < 0 ? -1 : owner_open_file(folder, name.data, O_RDWR);
}

/* What lies past the end of the file reads as 0. */
static bool read_cell(int ring, uint64_t index, uint64_t *value)
{
    *value = 0;
    return pread(ring, value, sizeof *value, (off_t)(index * sizeof *value)) >= 0;
}

static bool write_cell(int ring, uint64_t index, uint64_t value)
{
    return pwrite(ring, &value, sizeof value, (off_t)(index * sizeof value)) == sizeof value;
}

static bool take_place(int ring, const struct api *api, uint64_t now_us, int64_t *wait_us)
{
    uint64_t count;
    uint64_t then_us;
    if (!read_cell(ring, 0, &count))
        return false;
    uint64_t place = 1 + count % (uint64_t)api->rate_calls;
    if (!read_cell(ring, place, &then_us))
        return false;
    /* A time in the future, left by a clock that was set back, must not bar a tenant till then. */
    uint64_t window_us = (uint64_t)api->rate_window_ms * 1000;
    if (then_us && then_us <= now_us && now_us - then_us < window_us) {
        *wait_us = (int64_t)(window_us - (now_us - then_us));
        return true;
    }
    return write_cell(ring, place, now_us) && write_cell(ring, 0, count + 1);
}

bool rate_take(const char *state_dir, const struct api *api, const char *tenant,
               int64_t (*now_us)(void), int64_t *wait_us, struct error *error)
{
    *wait_us = 0;
    if (api->rate_calls == 0)
        return true;
    AUTO_CLOSE int ring = open_ring(state_dir, api, tenant);
    bool counted = ring >= 0 && TEMP_FAILURE_RETRY(flock(ring, LOCK_EX)) == 0 &&
                   take_place(ring, api, (uint64_t)now_us(), wait_us);
    return counted || error_errno(error, "cannot count the call in %s/" RATE_FOLDER, state_dir);
}
