#include "audit/monitor/worker.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/thread.h"

bool worker_start(struct worker *worker, const char *name, void *(*run)(void *), void *context,
                  struct error *error)
{
    worker->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (worker->wakeup < 0)
        return error_errno(error, "cannot start the %s thread", name);
    if (!thread_start(&worker->thread, name, run, context, error)) {
        close(worker->wakeup);
        return false;
    }
    worker->started = true;
    return true;
}

void worker_wake(const struct worker *worker)
{
    eventfd_write(worker->wakeup, 1);
}

void worker_wait(const struct worker *worker, int milliseconds)
{
    eventfd_t ignored;
    if (poll(&(struct pollfd){.fd = worker->wakeup, .events = POLLIN}, 1, milliseconds) > 0)
        eventfd_read(worker->wakeup, &ignored);
}

void worker_stop(struct worker *worker)
{
    if (!worker->started)
        return;
    worker->stopping = true;
    worker_wake(worker);
    pthread_join(worker->thread, NULL);
    close(worker->wakeup);
    worker->started = false;
}
