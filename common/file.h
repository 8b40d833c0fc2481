/* Whole files, and the programs installed beside this one. */
#pragma once

#include <sys/types.h>

#include "common/buf.h"
#include "common/error.h"

/* Both append to `out`, and fail on more than `limit` bytes. `name` is for the error message. */
MUST_CHECK bool file_read(const char *path, size_t limit, struct buf *out, struct error *error);
MUST_CHECK bool file_read_descriptor(int descriptor, const char *name, size_t limit,
                                     struct buf *out, struct error *error);
/* Writes everything to a blocking descriptor; on failure errno has the cause. */
MUST_CHECK bool file_write_all(int descriptor, const void *bytes, size_t length);
/* Replaces a file's contents. `mode` is for a new file. */
MUST_CHECK bool file_write(const char *path, mode_t mode, const struct buf *contents,
                           struct error *error);

/* Makes a folder with mode 0700 unless it exists. */
MUST_CHECK bool file_make_private_folder(const char *path, struct error *error);

/* Finds one of rowfence's own programs: beside this one, or where an installation keeps it. */
MUST_CHECK char *file_find_program(const char *name, struct error *error);
