/*
 * Files and folders that belong to whoever owns the folder that they are made in. Without this, one
 * command run as root would leave state that the service's own user can no longer open.
 */
#pragma once

#include "common/base.h"

/*
 * Each opens `name` in the open `folder`, making it, for its owner alone, if it is missing. Neither
 * follows a symbolic link. With O_EXCL the file must be new. -1 on failure, and errno has the
 * cause.
 */
MUST_CHECK int owner_open_file(int folder, const char *name, int flags);
MUST_CHECK int owner_open_folder(int folder, const char *name);
