/* Child processes that inherit nothing but the environment. */
#pragma once

#include <sys/types.h>

#include "common/error.h"

/*
 * Runs `words`, which end in a NULL, in a session of its own and in `folder` unless that is NULL.
 * `output` receives a pipe from its standard output. Returns -1 on failure.
 */
MUST_CHECK pid_t spawn_with_output(const char *const *words, const char *folder, bool keep_stderr,
                                   int *output, struct error *error);
/* Kills what is left of the child's process group, and returns the child's wait status. */
int spawn_finish(pid_t child);
