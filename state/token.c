/*
 * The user name is "rf1_" and then, in base64url: key id, token id, issue time, expiry time, flags,
 * the run, the named claims if a flag says so, and each tenant, the texts ending in NULs. The
 * password is the HMAC-SHA-256 of the name.
 */
#include "state/token.h"

#include <assert.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/arena.h"
#include "common/cursor.h"
#include "state/base64url.h"
#include "state/keys.h"

#define USER_PREFIX "rf1_"

enum {
    TOKEN_ID_BYTES = 8,
    FLAG_MAY_WRITE = 1,
    FLAG_NAMED_CLAIMS = 2
};

static_assert(sizeof(((struct claims *)0)->key_id) == KEY_ID_BYTES, "claims hold a whole key id");

/* The MAC covers the name as it is spelt, so no other spelling of it has a password. */
static bool derive_password(const struct key *key, const char *user,
                            char password[TOKEN_PASSWORD_SIZE], struct error *error)
{
    uint8_t mac[EVP_MAX_MD_SIZE];
    unsigned length;
    if (!HMAC(EVP_sha256(), key->secret, sizeof key->secret, (const uint8_t *)user, strlen(user),
              mac, &length))
        return error_set(error, "OpenSSL cannot compute HMAC-SHA-256");
    base64url_encode(password, mac, length);
    explicit_bzero(mac, sizeof mac);
    return true;
}

static void set_ids(struct claims *claims, const struct key *key, const void *token_id)
{
    AUTO_BUF struct buf hex = {0};
    buf_add_hex(&hex, token_id, TOKEN_ID_BYTES);
    snprintf(claims->id, sizeof claims->id, "%s", buf_text(&hex));
    memcpy(claims->key_id, key->id, KEY_ID_BYTES);
}

bool token_issue(const struct keyring *keyring, struct claims *claims, struct buf *user,
                 char password[TOKEN_PASSWORD_SIZE], struct error *error)
{
    if (!claims_check(claims, error))
        return false;
    uint8_t token_id[TOKEN_ID_BYTES];
    if (RAND_bytes(token_id, sizeof token_id) != 1)
        return error_set(error, "cannot get random bytes for a token");
    const struct key *key = keyring_signing_key(keyring);
    set_ids(claims, key, token_id);

    AUTO_BUF struct buf body = {0};
    buf_add(&body, key->id, KEY_ID_BYTES);
    buf_add(&body, token_id, sizeof token_id);
    buf_add_u64(&body, (uint64_t)claims->issued_us);
    buf_add_u64(&body, (uint64_t)claims->expires_us);
    buf_add_byte(&body, (char)((claims->may_write ? FLAG_MAY_WRITE : 0) |
                               (claims->named.length ? FLAG_NAMED_CLAIMS : 0)));
    buf_add(&body, claims->run, strlen(claims->run) + 1);
    if (claims->named.length) {
        buf_add_u32(&body, (uint32_t)claims->named.length);
        buf_add(&body, claims->named.bytes, claims->named.length);
    }
    for (size_t i = 0; i < claims->tenant_count; i++)
        buf_add(&body, claims->tenants[i], strlen(claims->tenants[i]) + 1);

    buf_truncate(user, 0);
    buf_add_text(user, USER_PREFIX);
    buf_commit(user, base64url_encode(buf_reserve(user, body.length * 2), body.data, body.length));
    if (user->length > TOKEN_MAX_USER_BYTES)
        return error_set(error, "this token needs a user name of %zu bytes, and the limit is %d",
                         user->length, TOKEN_MAX_USER_BYTES);
    return derive_password(key, user->data, password, error);
}

static struct claims *not_a_token(struct error *error)
{
    error_set(error, "the user name is not a token; `rowfence token` prints one");
    return NULL;
}

struct claims *token_read(const struct keyring *keyring, const char *user,
                          char password[TOKEN_PASSWORD_SIZE], struct error *error)
{
    AUTO_BUF struct buf body = {0};
    if (strncmp(user, USER_PREFIX, strlen(USER_PREFIX)) != 0 ||
        strlen(user) > TOKEN_MAX_USER_BYTES || !base64url_decode(&body, user + strlen(USER_PREFIX)))
        return not_a_token(error);

    struct claims head = {0};
    struct cursor cursor = cursor_over(body.data, body.length);
    const char *key_id = cursor_bytes(&cursor, KEY_ID_BYTES);
    const char *token_id = cursor_bytes(&cursor, TOKEN_ID_BYTES);
    head.issued_us = (int64_t)cursor_u64(&cursor);
    head.expires_us = (int64_t)cursor_u64(&cursor);
    uint8_t flags = cursor_u8(&cursor);
    head.may_write = flags & FLAG_MAY_WRITE;
    size_t run_length = (size_t)snprintf(head.run, sizeof head.run, "%s", cursor_text(&cursor));
    if (flags & FLAG_NAMED_CLAIMS) {
        head.named.length = cursor_u32(&cursor);
        head.named.bytes = cursor_bytes(&cursor, head.named.length);
    }
    AUTO_ARENA struct arena arena = {0};
    LIST_OF(const char *) tenants = {0};
    while (cursor.left && !cursor.failed)
        LIST_ADD(&arena, tenants, cursor_text(&cursor));
    head.tenants = tenants.items;
    head.tenant_count = tenants.count;
    if (cursor.failed || !key_id || !token_id || flags & ~(FLAG_MAY_WRITE | FLAG_NAMED_CLAIMS) ||
        run_length >= sizeof head.run)
        return not_a_token(error);

    const struct key *key = keyring_find(keyring, key_id);
    if (!key) {
        error_set(error, "the token's key has retired, or belongs to another state_dir");
        return NULL;
    }
    set_ids(&head, key, token_id);
    if (!claims_check(&head, error) || !derive_password(key, user, password, error))
        return NULL;
    return claims_copy(&head);
}

bool keyring_honours(const struct keyring *keyring, const struct claims *claims)
{
    return keyring_find(keyring, claims->key_id) != NULL;
}
