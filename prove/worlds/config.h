/* The configuration of a world's proxy: the user's policy, in front of a database of ours. */
#pragma once

#include "prove/options.h"
#include "prove/sql.h"

/* It lets the tenant call setseed(), so that what a statement draws from random() can be seen. */
MUST_CHECK bool world_config_write(const struct prove_options *user,
                                   const struct prove_options *world, PGconn *database,
                                   struct error *error);
