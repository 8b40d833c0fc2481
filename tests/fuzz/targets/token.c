/* The user name of a login, which carries a token's claims before anything is proved. */
#include <openssl/evp.h>

#include "state/keys.h"
#include "state/token.h"
#include "tests/fuzz/fuzz.h"

static void read_token(const struct keyring *keyring, const char *user)
{
    struct error error;
    char password[TOKEN_PASSWORD_SIZE];
    AUTO_FREE struct claims *claims = token_read(keyring, user, password, &error);
    if (!claims)
        return;
    assert(strlen(password) >= 32 && fuzz_is_plain(claims->id, strlen(claims->id)));
    assert(strlen(claims->run) < sizeof claims->run);
    assert(claims->tenant_count >= 1 && claims->tenant_count <= TOKEN_MAX_TENANTS);
    assert(!claims->may_write || claims->tenant_count == 1);
    for (size_t i = 0; i < claims->tenant_count; i++)
        assert(tenant_is_valid(claims->tenants[i], &error));
}

/* Wraps the bytes as a token would be, with the key's id, so that they get past the first check. */
static void add_wrapped(struct buf *user, const struct keyring *keyring, const void *data,
                        size_t size)
{
    AUTO_BUF struct buf claims = {0};
    buf_add(&claims, keyring_signing_key(keyring)->id, KEY_ID_BYTES);
    buf_add(&claims, data, size);
    AUTO_FREE char *base64 = xmalloc(claims.length * 2);
    EVP_EncodeBlock((uint8_t *)base64, (const uint8_t *)claims.data, (int)claims.length);
    buf_add_text(user, "rf1_");
    for (const char *c = base64; *c && *c != '='; c++)
        buf_add_byte(user, *c == '+' ? '-' : *c == '/' ? '_' : *c);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct keyring *keyring;
    struct error error;
    if (!keyring)
        keyring = keyring_open(fuzz_scratch_folder(), &error);
    assert(keyring);

    AUTO_FREE char *as_it_is = xstrndup((const char *)data, size);
    read_token(keyring, as_it_is);
    AUTO_BUF struct buf wrapped = {0};
    add_wrapped(&wrapped, keyring, data, size);
    read_token(keyring, wrapped.data);
    return 0;
}
