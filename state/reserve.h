/*
 * A file of no content in state_dir, which holds disk space for revocations and alerts. Whatever
 * fills the disk, they take a piece of it and go on. Each function takes state_dir, opened.
 */
#pragma once

#include "common/base.h"

/* What a user other than root may still write. */
int64_t disk_free_bytes(int state);

/* Makes it whole, if the disk has room to spare. */
void reserve_keep(int state);
/* For a write that has failed with errno. Returns whether to try again, with more room. */
MUST_CHECK bool reserve_release(int state);
/* Whether what is free may have been released for someone else. */
bool reserve_is_in_use(int state);
