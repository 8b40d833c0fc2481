/*
 * Foreign keys whose check can wait for COMMIT, and the proxy's own SQL that makes it then.
 *
 * A write tests such a key at once, like any other. Where the tenant has no such parent, the test
 * ends in a call that passes only if the proxy has listed the key's label in DEFERRED_KEYS, and
 * that copies the list to MISSED_KEYS. So no key waits without the proxy's knowing.
 */
#pragma once

#include "policy/catalog.h"

#define DEFERRED_KEYS "rowfence.deferred_keys"
#define MISSED_KEYS "rowfence.missed_keys"

/* Whether, code aside, nothing acts on the key's value before the server checks the constraint. */
bool key_can_wait(const struct foreign_key *key);

NEVER_NULL const char *deferred_key_label(struct arena *arena, const struct foreign_key *key);
/* Takes labels from the front of a list until one is that of a key that can wait; or NULL. */
const struct foreign_key *deferred_key_next(const struct catalog *catalog, const char **labels);

/*
 * A query that fails if a row which this transaction has written points to none of the tenant's
 * rows, and otherwise locks their parents. NULL if the tenant does not fit a tenant column.
 */
const char *deferred_key_check(struct arena *arena, const struct catalog *catalog,
                               const struct foreign_key *key, const char *tenant);
