/* Keeps whatever can fail away from other tenants' rows, then adds the filters. */
#pragma once

#include "rewrite/sql/job.h"

void protect_statement(struct job *job);
