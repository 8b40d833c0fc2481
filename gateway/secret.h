/*
 * Fetches a tenant's credential for an API from a file, the environment or a command.
 *
 * Guarantees that a tenant gets the value of its own source, cached for it alone, as one line of
 * printable ASCII. Assumes that the configured sources are the operator's.
 *
 * Putting any tenant into `secrets/{tenant}` would give the tenant `../secrets/9` another's
 * credential, so template.h takes only plain names.
 */
#pragma once

#include <pthread.h>

#include "common/error.h"
#include "common/map.h"
#include "gateway/deadline.h"
#include "gateway/options.h"
#include "gateway/scrubber.h"

/* The secrets seen so far. For any thread. */
struct secrets {
    pthread_mutex_t lock;
    struct map known;
};

#define SECRETS_EMPTY ((struct secrets){.lock = PTHREAD_MUTEX_INITIALIZER})
void secrets_free(struct secrets *secrets);

/*
 * Returns the secret, for free(), or NULL; the error never quotes what was read. The scrubber
 * learns it, and also the one that it replaced, which an API may still honour and quote.
 */
MUST_CHECK char *secrets_get(struct secrets *secrets, const struct api *api, const char *tenant,
                             const struct deadline *deadline, struct scrubber *scrubber,
                             struct error *error);
/* Makes the next call fetch the secret again, however long it may be cached. */
void secrets_expire(struct secrets *secrets, const struct api *api, const char *tenant);
