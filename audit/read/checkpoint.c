#include "audit/read/checkpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"

#define HEADER "rowfence checkpoint 1"

enum {
    LARGEST_FILE = 1024 * 1024 * 1024
};

void checkpoint_set(struct map *links, const char *chain, const struct chain_link *link)
{
    struct chain_link *copy = xmalloc(sizeof *copy);
    *copy = *link;
    free(map_put_text(links, chain, copy));
}

/* A line is "SEQ HASH CHAIN". */
static bool read_line(const char *line, struct map *links)
{
    char *rest = NULL;
    struct chain_link link = {.seq = strtoll(line, &rest, 10)};
    if (link.seq <= 0 || strlen(rest) < SEAL_LENGTH + 3 || rest[0] != ' ' ||
        rest[SEAL_LENGTH + 1] != ' ')
        return false;
    memcpy(link.seal.hex, rest + 1, SEAL_LENGTH);
    checkpoint_set(links, rest + SEAL_LENGTH + 2, &link);
    return true;
}

bool checkpoint_read(const char *path, struct map *links, struct error *error)
{
    AUTO_BUF struct buf text = {0};
    if (access(path, F_OK) != 0 && errno == ENOENT)
        return true;
    if (!file_read(path, LARGEST_FILE, &text, error))
        return false;
    char *rest = text.data;
    const char *line = strsep(&rest, "\r\n");
    if (!line || strcmp(line, HEADER) != 0)
        return error_set(error, "%s is not a checkpoint: it does not start with \"" HEADER "\"",
                         path);
    while ((line = strsep(&rest, "\r\n"))) {
        if (*line && !read_line(line, links))
            return error_set(error, "%s is damaged at byte %td", path, line - text.data);
    }
    return true;
}

bool checkpoint_write(const char *path, const struct map *links, struct error *error)
{
    AUTO_BUF struct buf text = {0};
    buf_add_text(&text, HEADER "\n");
    for (struct map_walk walk = {0}; map_next(links, &walk);) {
        const struct chain_link *link = walk.value;
        buf_printf(&text, "%" PRId64 " %.*s %s\n", link->seq, SEAL_LENGTH, link->seal.hex,
                   walk.key);
    }
    AUTO_FREE char *draft = xasprintf("%s.XXXXXX", path);
    AUTO_CLOSE int file = mkostemp(draft, O_CLOEXEC);
    if (file >= 0 && file_write_all(file, text.data, text.length) && fsync(file) == 0 &&
        rename(draft, path) == 0)
        return true;
    error_errno(error, "cannot write %s", path);
    if (file >= 0)
        unlink(draft);
    return false;
}
