#include "proxy/io/task.h"

#include <openssl/crypto.h>
#include <sys/eventfd.h>
#include <unistd.h>

static struct task *take(struct mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->lock);
    struct task *task = ITEM_OF(chain_shift(&mailbox->tasks), struct task, link);
    pthread_mutex_unlock(&mailbox->lock);
    return task;
}

static void deliver(evutil_socket_t bell, short what, void *mailbox)
{
    (void)what;
    eventfd_t rings;
    eventfd_read(bell, &rings);
    for (struct task *task; (task = take(mailbox));)
        task->done(task);
}

bool mailbox_open(struct mailbox *mailbox, struct event_base *base, struct error *error)
{
    *mailbox = (struct mailbox){.lock = PTHREAD_MUTEX_INITIALIZER,
                                .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (mailbox->bell >= 0)
        mailbox->rung = event_new(base, mailbox->bell, EV_READ | EV_PERSIST, deliver, mailbox);
    return (mailbox->rung && event_add(mailbox->rung, NULL) == 0) ||
           error_errno(error, "cannot make a worker's mailbox");
}

void mailbox_close(struct mailbox *mailbox)
{
    if (mailbox->rung) {
        deliver(mailbox->bell, EV_READ, mailbox);
        event_free(mailbox->rung);
    }
    close_at(&mailbox->bell);
}

static void post_locked(struct mailbox *mailbox, struct task *task)
{
    chain_append(&mailbox->tasks, &task->link);
    eventfd_write(mailbox->bell, 1);
}

void mailbox_post(struct mailbox *mailbox, struct task *task)
{
    pthread_mutex_lock(&mailbox->lock);
    post_locked(mailbox, task);
    pthread_mutex_unlock(&mailbox->lock);
}

static void *run_tasks(void *context)
{
    struct thread_pool *threads = context;
    pthread_mutex_t *lock = &threads->mailbox->lock;
    pthread_mutex_lock(lock);
    for (struct task *task; (task = ITEM_OF(chain_shift(&threads->queue), struct task, link));) {
        pthread_mutex_unlock(lock);
        task->work(task);
        /* Now, since OpenSSL's own clean-up at the thread's end could race with exit(). */
        OPENSSL_thread_stop();
        pthread_mutex_lock(lock);
        post_locked(threads->mailbox, task);
    }
    threads->thread_count--;
    pthread_mutex_unlock(lock);
    return NULL;
}

void thread_pool_send(struct thread_pool *threads, struct task *task)
{
    pthread_mutex_lock(&threads->mailbox->lock);
    chain_append(&threads->queue, &task->link);
    bool needs_thread = threads->thread_count < threads->most_threads;
    threads->thread_count += needs_thread;
    pthread_mutex_unlock(&threads->mailbox->lock);
    if (!needs_thread)
        return;
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_tasks, threads) == 0)
        pthread_detach(thread);
    else
        run_tasks(threads); /* late is better than never */
}

bool thread_pool_recall(struct thread_pool *threads, struct task *task)
{
    pthread_mutex_lock(&threads->mailbox->lock);
    bool queued = task->link.chain == &threads->queue;
    if (queued)
        chain_remove(&task->link);
    pthread_mutex_unlock(&threads->mailbox->lock);
    return queued;
}

bool thread_pool_is_busy(struct thread_pool *threads)
{
    pthread_mutex_lock(&threads->mailbox->lock);
    bool busy = threads->thread_count || threads->mailbox->tasks.count;
    pthread_mutex_unlock(&threads->mailbox->lock);
    return busy;
}
