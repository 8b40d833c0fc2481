#include "gateway/caller.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "gateway/deadline.h"

struct caller *caller_new(const char *tenant, const char *run, const char *subject,
                          struct error *error)
{
    struct caller *caller = xmalloc(sizeof *caller);
    *caller = (struct caller){
        .tenant = tenant,
        .run = run,
        .subject = subject,
        .ended = eventfd(0, EFD_CLOEXEC),
        .turns = eventfd(CALLER_MAX_CALLS, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    if (caller->ended >= 0 && caller->turns >= 0)
        return caller;
    error_errno(error, "the API gateway cannot take another run");
    caller_free(caller);
    return NULL;
}

void caller_end(struct caller *caller)
{
    eventfd_write(caller->ended, 1);
}

void caller_free(struct caller *caller)
{
    if (!caller)
        return;
    for (size_t i = 0; i < caller->idle_count; i++)
        curl_multi_cleanup(caller->idle[i]);
    close_at(&caller->ended);
    close_at(&caller->turns);
    free(caller);
}

CURLM *caller_take_turn(struct caller *caller)
{
    const struct deadline while_it_runs = {DEADLINE_NEVER, caller->ended};
    for (eventfd_t turn; eventfd_read(caller->turns, &turn) != 0;) {
        if (!deadline_wait(&while_it_runs, caller->turns, POLLIN))
            return NULL;
    }
    pthread_mutex_lock(&caller->lock);
    CURLM *connections = caller->idle_count ? caller->idle[--caller->idle_count] : NULL;
    pthread_mutex_unlock(&caller->lock);
    if (!connections && !(connections = curl_multi_init()))
        eventfd_write(caller->turns, 1);
    return connections;
}

void caller_end_turn(struct caller *caller, CURLM *connections)
{
    pthread_mutex_lock(&caller->lock);
    caller->idle[caller->idle_count++] = connections;
    pthread_mutex_unlock(&caller->lock);
    eventfd_write(caller->turns, 1);
}
