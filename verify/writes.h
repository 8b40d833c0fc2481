#pragma once

#include "verify/scope.h"

/* Called for an INSERT, UPDATE, DELETE or MERGE once its range table has been opened. */
void writes_confirm(struct scope *scope);
