/* The file of `run --result`. It is opened before the run, so that a bad path stops it in time. */
#pragma once

#include <sys/stat.h>

#include "common/buf.h"

struct result_file {
    const char *path; /* NULL when none was asked for */
    int folder;
    int file;
    struct stat entry; /* what had its name when it was opened */
};

/* A failure sets errno. result_file_close() must follow the first, whatever it returns. */
MUST_CHECK bool result_file_open(struct result_file *out, const char *path);
MUST_CHECK bool result_file_write(const struct result_file *out, const struct buf *json);
void result_file_close(const struct result_file *out);
