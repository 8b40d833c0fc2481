/* Child processes that inherit nothing but the environment. */
#pragma once

#include <sys/types.h>

#include "common/error.h"

struct spawn {
    const char *const *words; /* they end in a NULL */
    const char *folder;       /* NULL for the current one */
    const int *input;         /* NULL for none */
    bool keeps_stderr;
    const int *errors;        /* its standard error, unless NULL */
    const int *extra;         /* its descriptor 3, unless NULL */
    char *const *environment; /* NULL for this process's */
};

/*
 * The child gets a session of its own, so Ctrl-C does not reach it. `output` receives a pipe from
 * its standard output. Returns -1 on failure.
 */
MUST_CHECK pid_t spawn_with_output(const struct spawn *spawn, int *output, struct error *error);
/* Kills what is left of the child's process group, and returns the child's wait status. */
int spawn_finish(pid_t child);
