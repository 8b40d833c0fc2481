#include "proxy/io/errand.h"

#include <openssl/crypto.h>
#include <sys/eventfd.h>
#include <unistd.h>

static struct errand *take(struct mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->lock);
    struct errand *errand = ITEM_OF(chain_shift(&mailbox->errands), struct errand, link);
    pthread_mutex_unlock(&mailbox->lock);
    return errand;
}

static void deliver(evutil_socket_t bell, short what, void *mailbox)
{
    (void)what;
    eventfd_t rings;
    eventfd_read(bell, &rings);
    for (struct errand *errand; (errand = take(mailbox));)
        errand->done(errand);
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

static void post_locked(struct mailbox *mailbox, struct errand *errand)
{
    chain_append(&mailbox->errands, &errand->link);
    eventfd_write(mailbox->bell, 1);
}

void mailbox_post(struct mailbox *mailbox, struct errand *errand)
{
    pthread_mutex_lock(&mailbox->lock);
    post_locked(mailbox, errand);
    pthread_mutex_unlock(&mailbox->lock);
}

static void *run_errands(void *context)
{
    struct crew *crew = context;
    pthread_mutex_t *lock = &crew->mailbox->lock;
    pthread_mutex_lock(lock);
    for (struct errand *errand;
         (errand = ITEM_OF(chain_shift(&crew->queue), struct errand, link));) {
        pthread_mutex_unlock(lock);
        errand->work(errand);
        /* Now, since OpenSSL's own clean-up at the thread's end could race with exit(). */
        OPENSSL_thread_stop();
        pthread_mutex_lock(lock);
        post_locked(crew->mailbox, errand);
    }
    crew->threads--;
    pthread_mutex_unlock(lock);
    return NULL;
}

void crew_send(struct crew *crew, struct errand *errand)
{
    pthread_mutex_lock(&crew->mailbox->lock);
    chain_append(&crew->queue, &errand->link);
    bool needs_thread = crew->threads < crew->most_threads;
    crew->threads += needs_thread;
    pthread_mutex_unlock(&crew->mailbox->lock);
    if (!needs_thread)
        return;
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_errands, crew) == 0)
        pthread_detach(thread);
    else
        run_errands(crew); /* late is better than never */
}

bool crew_recall(struct crew *crew, struct errand *errand)
{
    pthread_mutex_lock(&crew->mailbox->lock);
    bool queued = errand->link.chain == &crew->queue;
    if (queued)
        chain_remove(&errand->link);
    pthread_mutex_unlock(&crew->mailbox->lock);
    return queued;
}

bool crew_is_busy(struct crew *crew)
{
    pthread_mutex_lock(&crew->mailbox->lock);
    bool busy = crew->threads || crew->mailbox->errands.count;
    pthread_mutex_unlock(&crew->mailbox->lock);
    return busy;
}
