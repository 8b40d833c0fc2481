/* ON CONFLICT DO NOTHING. */
#pragma once

#include "verify/writes_values.h"

/* `checked` holds the keys that have been confirmed to point to the tenant's rows. */
void conflicts_confirm(const struct store *store, const struct foreign_key *const *checked,
                       size_t count);
