/* The file `keys`: a line "ID SECRET RETIRES" for each key, the signing key first. */
#include "state/keyring.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "state/keys.h"
#include "state/signature.h"
#include "state/store.h"

enum {
    MAX_KEYS = 16,
    KEY_LINE_BYTES = 128
};

struct key_set {
    struct key keys[MAX_KEYS];
    size_t count;
};

struct keyring {
    struct store store;
    struct key_set set;
};

static void wipe_set(struct key_set *set)
{
    explicit_bzero(set, sizeof *set);
}
#define AUTO_WIPE CLEANUP(wipe_set)

static bool read_hex(const char *text, uint8_t *bytes, size_t length)
{
    size_t got;
    return OPENSSL_hexstr2buf_ex(bytes, length, &got, text, '\0') && got == length;
}

static bool take_key(char *fields[STORE_FIELDS], void *context)
{
    struct key_set *set = context;
    if (set->count == MAX_KEYS)
        return false;
    struct key *key = &set->keys[set->count++];
    return read_hex(fields[0], key->id, sizeof key->id) &&
           read_hex(fields[1], key->secret, sizeof key->secret) &&
           store_time(fields[2], &key->retires_us) && (key->retires_us == 0) == (set->count == 1);
}

static bool read_keys(struct store *store, struct key_set *set, struct error *error)
{
    if (!store_read(store, take_key, set, error))
        return false;
    if (store->seen.st_mode & S_IRWXO)
        return error_set(error,
                         "%s holds the signing key but is open to all users; chmod it to 600",
                         store->path);
    return true;
}

static bool write_keys(const struct store *store, const struct key_set *set, struct error *error)
{
    AUTO_BUF struct buf records = {0};
    buf_reserve(&records, MAX_KEYS * KEY_LINE_BYTES); /* growing would leave copies behind */
    for (size_t i = 0; i < set->count; i++) {
        buf_add_hex(&records, set->keys[i].id, KEY_ID_BYTES);
        buf_add_byte(&records, ' ');
        buf_add_hex(&records, set->keys[i].secret, KEY_SECRET_BYTES);
        buf_printf(&records, " %" PRId64 "\n", set->keys[i].retires_us);
    }
    bool ok = store_replace(store, &records, error);
    explicit_bzero(records.data, records.length);
    return ok;
}

static bool start_with_new_key(struct key_set *set, struct error *error)
{
    *set = (struct key_set){.count = 1};
    return (RAND_bytes(set->keys[0].id, KEY_ID_BYTES) == 1 &&
            RAND_priv_bytes(set->keys[0].secret, KEY_SECRET_BYTES) == 1) ||
           error_set(error, "cannot get random bytes for a key");
}

static bool make_first_key(struct keyring *keyring, const char *state_dir, struct error *error)
{
    AUTO_CLOSE int lock = store_lock(state_dir, error);
    /* Another process may have made it while this one waited. */
    if (lock < 0 || !read_keys(&keyring->store, &keyring->set, error))
        return false;
    return keyring->set.count > 0 || (start_with_new_key(&keyring->set, error) &&
                                      write_keys(&keyring->store, &keyring->set, error));
}

struct keyring *keyring_open(const char *state_dir, struct error *error)
{
    struct keyring *keyring = xcalloc(1, sizeof *keyring);
    keyring->store = store_at(state_dir, "keys");
    signature_locate_key(state_dir);
    if (read_keys(&keyring->store, &keyring->set, error) &&
        (keyring->set.count > 0 || make_first_key(keyring, state_dir, error)))
        return keyring;
    keyring_close(keyring);
    return NULL;
}

bool keyring_exists(const char *state_dir)
{
    AUTO_STORE struct store store = store_at(state_dir, "keys");
    return access(store.path, F_OK) == 0;
}

bool keyring_refresh(struct keyring *keyring, struct error *error)
{
    if (!store_changed(&keyring->store))
        return true;
    struct store store = keyring->store;
    AUTO_WIPE struct key_set set = {0};
    if (!read_keys(&store, &set, error))
        return false;
    if (set.count == 0)
        return error_set(error, "%s is missing or holds no key", store.path);
    keyring->store = store;
    keyring->set = set;
    return true;
}

void keyring_close(struct keyring *keyring)
{
    if (!keyring)
        return;
    store_free(&keyring->store);
    wipe_set(&keyring->set);
    free(keyring);
}

bool keyring_rotate(const char *state_dir, int64_t overlap_us, struct error *error)
{
    AUTO_STORE struct store store = store_at(state_dir, "keys");
    AUTO_WIPE struct key_set old = {0};
    AUTO_WIPE struct key_set next = {0};
    AUTO_CLOSE int lock = store_lock(state_dir, error);
    if (lock < 0 || !read_keys(&store, &old, error) || !start_with_new_key(&next, error))
        return false;

    int64_t now = clock_wall_us();
    for (size_t i = 0; i < old.count; i++) {
        struct key *key = &old.keys[i];
        if (key->retires_us == 0 || key->retires_us > now + overlap_us)
            key->retires_us = now + overlap_us;
        if (key->retires_us <= now)
            continue;
        if (next.count == MAX_KEYS)
            return error_set(error, "%d keys are still in force; wait, or rotate with no overlap",
                             MAX_KEYS);
        next.keys[next.count++] = *key;
    }
    return write_keys(&store, &next, error);
}

const struct key *keyring_signing_key(const struct keyring *keyring)
{
    return &keyring->set.keys[0];
}

const struct key *keyring_find(const struct keyring *keyring, const void *id)
{
    for (size_t i = 0; i < keyring->set.count; i++) {
        const struct key *key = &keyring->set.keys[i];
        if (memcmp(key->id, id, KEY_ID_BYTES) == 0)
            return key->retires_us == 0 || clock_wall_us() < key->retires_us ? key : NULL;
    }
    return NULL;
}
