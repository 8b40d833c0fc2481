/* The programs that prove starts. None outlives it. */
#pragma once

#include <libpq-fe.h>
#include <pwd.h>
#include <sys/types.h>

#include "common/error.h"

struct process {
    const char *const *arguments; /* the first is the program's path */
    const char *log_path;         /* takes both its output and its errors */
    const struct passwd *account; /* NULL to stay who we are */
    const int *input;             /* NULL for none */
    PGconn *connects_like;        /* handed over in the environment, which `ps` does not show */
};

/* Returns the process id, or -1. */
MUST_CHECK pid_t process_start(const struct process *process, struct error *error);
/* Waits for the program. Unless it succeeds, the error quotes its log. */
MUST_CHECK bool process_run(const struct process *process, struct error *error);
/* Returns false, with the start of a program's log as the error. */
bool process_failed(const char *program, const char *log_path, struct error *error);
