/*
 * One issuer's current keys. A file is read once. A URL is fetched by a thread of its own, at the
 * start, every few minutes, and on demand.
 *
 * Guarantees that no caller waits for the network, and that however many tokens name unknown keys,
 * the issuer is asked only once in a few seconds. Opening, sharing and releasing are for one
 * thread, and the rest for any.
 */
#pragma once

#include "state/jwt/options.h"
#include "state/jwt/public_key.h"

struct key_source;

/*
 * If `earlier` has the same URL, it is shared and fetched again, so that a reload while the issuer
 * is down loses no key. It may be NULL.
 */
MUST_CHECK struct key_source *key_source_open(const struct issuer_options *options,
                                              struct key_source *earlier, struct error *error);
/* Takes NULL. */
void key_source_release(struct key_source *source);

/* The keys stay as they are until unlocked. */
NEVER_NULL const struct public_keys *key_source_lock(struct key_source *source);
void key_source_unlock(struct key_source *source);

/* Asks for a fetch, unless one was asked for lately. Returns whether one is under way. */
bool key_source_demand(struct key_source *source);
bool key_source_is_fetching(struct key_source *source);
/* Whether its first fetch has yet to end. */
bool key_source_is_starting(const struct key_source *source);
