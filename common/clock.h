/* Time, in microseconds. */
#pragma once

#include <stdint.h>

/* Since the Unix epoch: for records and expiry. */
int64_t clock_wall_us(void);
/* Never steps: for durations and deadlines. */
int64_t clock_steady_us(void);
