/* Recognises the tests that a key points to one of the tenant's rows. */
#pragma once

#include "verify/writes_values.h"

/* Whether each row that assigns to the key has been tested. */
bool parents_are_checked(const struct store *store, const struct foreign_key *key);
/* Whether the test holds only if the parent of the target's row, as it is now, is the tenant's. */
bool parents_are_locked(const struct store *store, const struct foreign_key *key,
                        struct node *test);
