/* The file `rls-key`: one line "ALGORITHM SECRET MADE". */
#include "state/signature.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "state/store.h"

#define FILE_NAME "rls-key"
#define ALGORITHM "hmac-sha256"

struct signature_key {
    bool exists;
    uint8_t secret[32];
};

static struct {
    pthread_mutex_t lock;
    struct store store;
    struct signature_key key;
    bool has_complained;
} process = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool take_key(char *fields[STORE_FIELDS], void *context)
{
    struct signature_key *key = context;
    size_t length;
    key->exists =
        !key->exists && strcmp(fields[0], ALGORITHM) == 0 &&
        OPENSSL_hexstr2buf_ex(key->secret, sizeof key->secret, &length, fields[1], '\0') &&
        length == sizeof key->secret;
    return key->exists;
}

static bool read_key(struct store *store, struct signature_key *key, struct error *error)
{
    key->exists = false;
    if (!store_read(store, take_key, key, error))
        return key->exists = false;
    if (!(store->seen.st_mode & S_IRWXO))
        return true;
    key->exists = false;
    return error_set(error, "%s holds a key but is open to all users; chmod it to 600",
                     store->path);
}

static bool make_key(const struct store *store, struct signature_key *key, struct error *error)
{
    if (RAND_priv_bytes(key->secret, sizeof key->secret) != 1)
        return error_set(error, "cannot get random bytes for a key");
    AUTO_BUF struct buf record = {0};
    buf_add_text(&record, ALGORITHM " ");
    buf_add_hex(&record, key->secret, sizeof key->secret);
    buf_printf(&record, " %" PRId64 "\n", clock_wall_us());
    return store_replace(store, &record, error);
}

bool signature_export_key(const char *state_dir, struct buf *hex, struct error *error)
{
    AUTO_STORE struct store store = store_at(state_dir, FILE_NAME);
    AUTO_CLOSE int lock = store_lock(state_dir, error);
    struct signature_key key;
    if (lock < 0 || !read_key(&store, &key, error) ||
        !(key.exists || make_key(&store, &key, error)))
        return false;
    buf_add_hex(hex, key.secret, sizeof key.secret);
    return true;
}

void signature_locate_key(const char *state_dir)
{
    pthread_mutex_lock(&process.lock);
    if (!process.store.path)
        process.store = store_at(state_dir, FILE_NAME);
    pthread_mutex_unlock(&process.lock);
}

/* `harden` may make or replace the key while the proxy runs. */
static void refresh_key(void)
{
    if (!process.store.path || (process.key.exists && !store_changed(&process.store)))
        return;
    struct error error;
    bool failed = !read_key(&process.store, &process.key, &error);
    if (failed && !process.has_complained)
        fprintf(stderr, "rowfence: %s\n", error.message);
    process.has_complained = failed;
}

void signature_add(const char *tenants, const char *claims, struct buf *hex)
{
    AUTO_BUF struct buf message = {0};
    buf_add(&message, tenants, strlen(tenants) + (*claims != '\0'));
    buf_add_text(&message, claims);
    uint8_t mac[EVP_MAX_MD_SIZE];
    unsigned length;
    pthread_mutex_lock(&process.lock);
    refresh_key();
    if (process.key.exists && HMAC(EVP_sha256(), process.key.secret, sizeof process.key.secret,
                                   (const uint8_t *)message.data, message.length, mac, &length))
        buf_add_hex(hex, mac, length);
    pthread_mutex_unlock(&process.lock);
}
