/* Probes whose rows a private copy would agree with, and which may still tell two worlds apart. */
#pragma once

#include "prove/schema.h"
#include "prove/script.h"

MUST_CHECK bool world_probes_add(struct arena *arena, PGconn *source, const struct table *table,
                                 struct script *script, struct error *error);
