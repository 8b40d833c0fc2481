/* Paths as text. */
#pragma once

#include "common/arena.h"

/* What follows `folder` in `path`: "" or "/…". NULL unless `path` is that folder or lies in it. */
const char *path_below(const char *path, const char *folder);
/* Absolute, without `.`, `..` or doubled slashes. A relative `path` starts at `folder`. */
NEVER_NULL char *path_join(struct arena *arena, const char *folder, const char *path);
/* With every symbolic link resolved; NULL, with errno, when there is no such file. */
const char *path_real(struct arena *arena, const char *path);
/* The next folder of a list such as PATH, or NULL at its end. */
const char *path_next(struct arena *arena, const char **list);
