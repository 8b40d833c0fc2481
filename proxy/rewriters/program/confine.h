/* Takes from this process everything that planning does not need. */
#pragma once

#include "common/error.h"

/*
 * Afterwards every thread can compute, allocate `memory_bytes` more than it has now, and use the
 * descriptors that are open. Any other system call ends the process.
 */
MUST_CHECK bool confine_process(size_t memory_bytes, struct error *error);
