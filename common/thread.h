/* Background threads. */
#pragma once

#include <pthread.h>

#include "common/error.h"

/* The thread takes no signals. `name`, of at most 15 bytes, is what `ps` and debuggers show. */
MUST_CHECK bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                             void *context, struct error *error);
/* For every thread that this process starts from now on. */
void thread_set_stack_size(size_t bytes);
