/*
 * The lines of one chain, across its files. No descriptor stays open between reads, so any number
 * of chains can be read side by side.
 */
#pragma once

#include "audit/store/layout.h"

struct lines {
    int state;
    const char *chain; /* the caller's */
    size_t chunk;
    struct chain_files files;
    int64_t newest_size; /* reading stops here, however fast the chain grows */

    int64_t number;      /* of the file being read */
    int64_t line_number; /* of the line last returned */
    int64_t offset;      /* in the file, of the end of `text` */
    struct buf text;
    size_t used;
    bool stop_at_torn_end; /* set it when following: the rest of the line may yet arrive */
};

struct line {
    const char *text; /* without the newline; lasts until the next call */
    size_t length;
};

enum line_kind {
    LINE_WHOLE,
    LINE_TORN, /* the end of a file, cut short by a crash */
    LINE_END,
    LINE_FAILED, /* errno says why */
};

/* Reads `chunk` bytes at a time. Call lines_close() whatever it returns. */
MUST_CHECK bool lines_open(struct lines *lines, int state, const char *chain, size_t chunk);
void lines_close(struct lines *lines);

/* Takes in what has been written since. */
MUST_CHECK bool lines_refresh(struct lines *lines);
/* Passes over the files that were last written before this time. */
void lines_skip_before(struct lines *lines, int64_t wall_us);
enum line_kind lines_next(struct lines *lines, struct line *line);
