#include "gateway/deadline.h"

#include <limits.h>
#include <poll.h>

#include "common/clock.h"

struct deadline deadline_in(int64_t milliseconds, int ended)
{
    return (struct deadline){clock_steady_us() + milliseconds * 1000, ended};
}

bool deadline_run_ended(const struct deadline *deadline)
{
    return poll(&(struct pollfd){.fd = deadline->ended, .events = POLLIN}, 1, 0) > 0;
}

int deadline_left_ms(const struct deadline *deadline)
{
    int64_t left_us = deadline->at_us - clock_steady_us();
    if (left_us <= 0 || deadline_run_ended(deadline))
        return 0;
    return left_us / 1000 < INT_MAX ? (int)(left_us / 1000) + 1 : INT_MAX;
}

bool deadline_wait(const struct deadline *deadline, int descriptor, short events)
{
    struct pollfd watched[] = {{.fd = descriptor, .events = events},
                               {.fd = deadline->ended, .events = POLLIN}};
    for (int left; (left = deadline_left_ms(deadline)) > 0;) {
        if (poll(watched, COUNT_OF(watched), left) > 0 && !watched[1].revents)
            return true;
    }
    return false;
}
