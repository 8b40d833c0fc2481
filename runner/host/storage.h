/* The folder that outlasts a tenant's runs. No file system quota covers it, so it is measured. */
#pragma once

#include "runner/plan.h"

/* Makes the tenant's folder, if there is a storage_dir, and adds it to the plan. */
MUST_CHECK bool storage_prepare(struct plan *plan, struct error *error);
/* True without a folder. One that cannot be measured does not fit. */
MUST_CHECK bool storage_fits(const struct plan *plan, struct error *error);
