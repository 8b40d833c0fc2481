/*
 * Programs installed outside the system's folders: a virtual environment, nvm, pyenv, /opt. The
 * sandbox gets their code, read-only and at its own path, and nothing else of the folders above.
 */
#pragma once

#include "runner/plan.h"

/* `path` is absolute. */
void tool_add(struct plan *plan, const char *path);
/* Looks along the runner's PATH. A name that is not there is left for the sandbox to report. */
void tool_add_by_name(struct plan *plan, const char *name);
