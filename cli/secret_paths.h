/* The files that the configuration names and that no sandbox may see. */
#pragma once

#include "cli/config/config.h"
#include "runner/run.h"

void secret_paths_add(struct run_request *request, struct config *config);
