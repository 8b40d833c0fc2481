#include "proxy/wire/scram.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* A token's password is too long to guess at any count, but drivers insist on this one. */
    ITERATIONS = 4096,
    PROOF_CHARACTERS = 44
};

/* These fail only when OpenSSL has no memory or no entropy. */
static void must(bool succeeded)
{
    if (!succeeded)
        abort();
}

static void sign(const uint8_t key[SCRAM_KEY_BYTES], const char *text,
                 uint8_t signature[SCRAM_KEY_BYTES])
{
    must(HMAC(EVP_sha256(), key, SCRAM_KEY_BYTES, (const uint8_t *)text, strlen(text), signature,
              NULL));
}

static void add_base64(struct buf *out, const void *bytes, size_t length)
{
    char *room = buf_reserve(out, (length + 2) / 3 * 4);
    buf_commit(out, (size_t)EVP_EncodeBlock((uint8_t *)room, bytes, (int)length));
}

void scram_derive(const char *user, const char *password, struct scram_secret *secret)
{
    uint8_t salted[SCRAM_KEY_BYTES];
    uint8_t client_key[SCRAM_KEY_BYTES];
    must(SHA256((const uint8_t *)user, strlen(user), salted));
    memcpy(secret->salt, salted, sizeof secret->salt);
    must(PKCS5_PBKDF2_HMAC(password, (int)strlen(password), secret->salt, sizeof secret->salt,
                           ITERATIONS, EVP_sha256(), sizeof salted, salted));
    sign(salted, "Client Key", client_key);
    must(SHA256(client_key, sizeof client_key, secret->stored_key));
    sign(salted, "Server Key", secret->server_key);
    OPENSSL_cleanse(salted, sizeof salted);
    OPENSSL_cleanse(client_key, sizeof client_key);
}

void scram_free(struct scram *scram)
{
    OPENSSL_cleanse(&scram->secret, sizeof scram->secret);
    buf_free(&scram->certificate_hash);
    buf_free(&scram->expected);
    buf_free(&scram->transcript);
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The header that this message must start with, or NULL. */
static const char *binding_header(const struct scram *scram, const char *mechanism,
                                  const char *message)
{
    bool offered = scram->certificate_hash.length > 0;
    if (strcmp(mechanism, SCRAM_BOUND_MECHANISM) == 0)
        return offered ? "p=tls-server-end-point,," : NULL;
    if (strcmp(mechanism, SCRAM_MECHANISM) != 0)
        return NULL;
    /* `y` says that the client saw no offer: if one was made, someone has removed it. */
    return message[0] == 'y' && !offered ? "y,," : "n,,";
}

bool scram_first(struct scram *scram, const char *mechanism, const char *message,
                 struct buf *answer)
{
    const char *header = binding_header(scram, mechanism, message);
    if (!header || !starts_with(message, header))
        return false;
    const char *bare = message + strlen(header);
    const char *client_nonce = strchr(bare, ',');
    if (!starts_with(bare, "n=") || !client_nonce || !starts_with(client_nonce, ",r="))
        return false;

    uint8_t random[18];
    must(RAND_bytes(random, sizeof random) == 1);
    AUTO_BUF struct buf nonce = {0};
    buf_add(&nonce, client_nonce + 1, strcspn(client_nonce + 1, ","));
    add_base64(&nonce, random, sizeof random);

    size_t start = answer->length;
    buf_printf(answer, "%s,s=", nonce.data);
    add_base64(answer, scram->secret.salt, sizeof scram->secret.salt);
    buf_printf(answer, ",i=%d", ITERATIONS);

    AUTO_BUF struct buf binding = {0};
    buf_add_text(&binding, header);
    if (header[0] == 'p')
        buf_add(&binding, scram->certificate_hash.data, scram->certificate_hash.length);
    buf_add_text(&scram->expected, "c=");
    add_base64(&scram->expected, binding.data, binding.length);
    buf_printf(&scram->expected, ",%s", nonce.data);
    buf_printf(&scram->transcript, "%s,%s,%s", bare, answer->data + start, scram->expected.data);
    buf_add_text(&scram->expected, ",p=");
    return true;
}

bool scram_last(struct scram *scram, const char *message, struct buf *answer)
{
    if (!scram->expected.length || !starts_with(message, scram->expected.data))
        return false;
    const char *proof = message + scram->expected.length;
    uint8_t client_key[PROOF_CHARACTERS / 4 * 3];
    if (strlen(proof) != PROOF_CHARACTERS ||
        EVP_DecodeBlock(client_key, (const uint8_t *)proof, PROOF_CHARACTERS) != sizeof client_key)
        return false;

    uint8_t signature[SCRAM_KEY_BYTES];
    uint8_t stored_key[SCRAM_KEY_BYTES];
    sign(scram->secret.stored_key, scram->transcript.data, signature);
    for (size_t i = 0; i < SCRAM_KEY_BYTES; i++)
        client_key[i] ^= signature[i];
    must(SHA256(client_key, SCRAM_KEY_BYTES, stored_key));
    OPENSSL_cleanse(client_key, sizeof client_key);
    if (CRYPTO_memcmp(stored_key, scram->secret.stored_key, SCRAM_KEY_BYTES) != 0)
        return false;

    sign(scram->secret.server_key, scram->transcript.data, signature);
    buf_add_text(answer, "v=");
    add_base64(answer, signature, sizeof signature);
    return true;
}
