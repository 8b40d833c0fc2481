/* Every wait in the gateway ends at a set time, or as soon as its run does. */
#pragma once

#include "common/base.h"

struct deadline {
    int64_t at_us;
    int ended; /* a descriptor that turns readable when the run ends */
};

#define DEADLINE_NEVER INT64_MAX

struct deadline deadline_in(int64_t milliseconds, int ended);
bool deadline_run_ended(const struct deadline *deadline);
/* How long a poll may last; 0 once the time is up or the run has ended. */
int deadline_left_ms(const struct deadline *deadline);
/* Whether the descriptor became ready in time. */
MUST_CHECK bool deadline_wait(const struct deadline *deadline, int descriptor, short events);
