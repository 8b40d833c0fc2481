#include "gateway/secret.h"

#include <ctype.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/spawn.h"
#include "gateway/template.h"

enum {
    SECRET_MAX_BYTES = 16 * 1024
};

struct known_secret {
    char *value;
    char *replaced;
    int64_t fresh_until_us;
};

static void free_known(void *pointer)
{
    struct known_secret *known = pointer;
    free(known->value);
    free(known->replaced);
    free(known);
}

void secrets_free(struct secrets *secrets)
{
    map_free(&secrets->known, free_known);
}

/* Returns whether the command closed its output within the time and the size allowed. */
static bool read_output(int output, const struct deadline *deadline, struct buf *out)
{
    while (out->length <= SECRET_MAX_BYTES && deadline_wait(deadline, output, POLLIN)) {
        ssize_t got = read(output, buf_reserve(out, SECRET_MAX_BYTES), SECRET_MAX_BYTES);
        if (got <= 0)
            return got == 0;
        buf_commit(out, (size_t)got);
    }
    return false;
}

/* A process closes its output a moment before it can be waited for. Leaves it unreaped. */
static bool await_exit(pid_t child, const struct deadline *deadline)
{
    siginfo_t exited = {0};
    while (waitid(P_PID, (id_t)child, &exited, WEXITED | WNOHANG | WNOWAIT) == 0 &&
           exited.si_pid == 0 && deadline_left_ms(deadline) > 0)
        poll(NULL, 0, 1);
    return exited.si_pid != 0;
}

/* Its standard error is discarded, because tools print secrets there too. */
static bool run_command(const char *const *words, const char *folder,
                        const struct deadline *deadline, struct buf *out, struct error *error)
{
    AUTO_CLOSE int output = -1;
    pid_t child = spawn_with_output(&(struct spawn){words, .folder = folder}, &output, error);
    if (child < 0)
        return false;
    bool finished = read_output(output, deadline, out) && await_exit(child, deadline);
    int status = spawn_finish(child);
    if (out->length > SECRET_MAX_BYTES)
        return error_set(error, "the command printed over %d bytes", SECRET_MAX_BYTES);
    if (!finished)
        return error_set(error, "the command did not finish within the API's timeout");
    if (WIFSIGNALED(status))
        return error_set(error, "the command was ended by signal %d", WTERMSIG(status));
    return status == 0 || error_set(error, "the command exited with %d", WEXITSTATUS(status));
}

static bool read_source(const struct api_secret *secret, const char *tenant,
                        const struct deadline *deadline, struct buf *out, struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    LIST_OF(const char *) words = {0};
    for (size_t i = 0; secret->words[i]; i++) {
        AUTO_BUF struct buf word = {0};
        if (!template_fill_tenant(&word, secret->words[i], tenant, error))
            return false;
        LIST_ADD(&arena, words, arena_strdup(&arena, buf_text(&word)));
    }
    LIST_ADD(&arena, words, NULL);

    if (secret->source == API_SECRET_COMMAND)
        return run_command(words.items, secret->folder, deadline, out, error);
    if (secret->source == API_SECRET_FILE)
        return file_read(words.items[0], SECRET_MAX_BYTES, out, error);
    const char *value = getenv(words.items[0]);
    if (!value)
        return error_set(error, "the variable %s is not set", words.items[0]);
    buf_add_text(out, value);
    return true;
}

static char *fetch(const struct api *api, const char *tenant, const struct deadline *deadline,
                   struct error *error)
{
    AUTO_BUF struct buf text = {0};
    if (!read_source(&api->secret, tenant, deadline, &text, error))
        return NULL;
    while (text.length && isspace((unsigned char)text.data[text.length - 1]))
        buf_truncate(&text, text.length - 1);
    buf_drop_front(&text, strspn(buf_text(&text), " \t\r\n"));

    /* A line break would start another header, and other bytes have no one spelling to scrub. */
    bool printable = text.length > 0;
    for (size_t i = 0; i < text.length; i++)
        printable = printable && isprint((unsigned char)text.data[i]);
    if (printable)
        return buf_take(&text);
    error_set(error, "the secret is %s", text.length ? "not one line of printable ASCII" : "empty");
    return NULL;
}

/* Call with the lock held. An entry lasts as long as `secrets`. */
static struct known_secret *entry_for(struct secrets *secrets, const struct api *api,
                                      const char *tenant)
{
    AUTO_BUF struct buf key = {0};
    buf_printf(&key, "%s%c%s", api->name, 0, tenant);
    struct known_secret *known = map_get(&secrets->known, key.data, key.length);
    if (!known) {
        known = xcalloc(1, sizeof *known);
        map_put(&secrets->known, key.data, key.length, known);
    }
    return known;
}

static void remember(struct known_secret *known, const char *value, int64_t cache_ms)
{
    if (!known->value || strcmp(known->value, value) != 0) {
        free(known->replaced);
        known->replaced = known->value;
        known->value = xstrdup(value);
    }
    known->fresh_until_us = clock_steady_us() + cache_ms * 1000;
}

char *secrets_get(struct secrets *secrets, const struct api *api, const char *tenant,
                  const struct deadline *deadline, struct scrubber *scrubber, struct error *error)
{
    pthread_mutex_lock(&secrets->lock);
    struct known_secret *known = entry_for(secrets, api, tenant);
    bool cached = clock_steady_us() < known->fresh_until_us;
    char *value = cached ? xstrdup(known->value) : NULL;
    pthread_mutex_unlock(&secrets->lock);

    if (!cached && !(value = fetch(api, tenant, deadline, error)))
        return NULL;

    pthread_mutex_lock(&secrets->lock);
    if (!cached)
        remember(known, value, api->secret.cache_ms);
    AUTO_FREE char *replaced = known->replaced ? xstrdup(known->replaced) : NULL;
    pthread_mutex_unlock(&secrets->lock);

    scrubber_learn(scrubber, value);
    if (replaced)
        scrubber_learn(scrubber, replaced);
    return value;
}

void secrets_expire(struct secrets *secrets, const struct api *api, const char *tenant)
{
    pthread_mutex_lock(&secrets->lock);
    entry_for(secrets, api, tenant)->fresh_until_us = 0;
    pthread_mutex_unlock(&secrets->lock);
}
