/* Verifies a whole log, and says what it found. */
#pragma once

#include "audit/read/filter.h"
#include "audit/report/screen.h"
#include "common/error.h"

struct verification_request {
    const char *state_dir;
    int state;
    struct choice tenants;
    const char *checkpoint; /* a file to check against and then bring up to date, or NULL */
    bool json;
};

/* Fails when it cannot check at all. Otherwise `intact` has the answer. */
MUST_CHECK bool verification_report(const struct verification_request *request,
                                    struct screen *screen, bool *intact, struct error *error);
