/* A worker's event loop, and what it does on each tick. */
#pragma once

#include "proxy/worker/worker.h"

MUST_CHECK struct worker *worker_launch(struct fleet *fleet, size_t index, struct error *error);
void worker_free(struct worker *worker);
/* Publishes its gauges and its stage. */
void worker_report(struct worker *worker);
