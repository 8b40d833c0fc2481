/* OpenSSL's newer interfaces start its providers, which takes longer than a whole sandbox does. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "runner/inside/keystore.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>

#define JKS_MAGIC 0xfeedfeed
#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"

enum {
    JKS_VERSION = 2,
    JKS_TRUSTED_CERTIFICATE = 2,
};

bool keystore_add_base64(struct buf *out, const char *pem)
{
    const char *begin = strstr(pem, PEM_BEGIN);
    if (!begin)
        return false;
    for (const char *next = begin + strlen(PEM_BEGIN); *next && *next != '-'; next++) {
        if (!strchr(" \t\r\n", *next))
            buf_add_byte(out, *next);
    }
    return out->length > 0;
}

static bool decode(struct buf *out, const char *base64)
{
    size_t length = strlen(base64);
    size_t padding = length - strcspn(base64, "=");
    int decoded = EVP_DecodeBlock((unsigned char *)buf_reserve(out, length),
                                  (const unsigned char *)base64, (int)length);
    if (decoded <= 0 || padding > 2)
        return false;
    buf_commit(out, (size_t)decoded - padding);
    return true;
}

static void add_name(struct buf *out, const char *name)
{
    buf_add_u16(out, (uint16_t)strlen(name));
    buf_add_text(out, name);
}

/* It protects nothing here, but a program that opens the store with the usual password tests it. */
static void add_checksum(struct buf *store)
{
    AUTO_BUF struct buf prefix = {0};
    for (const char *password = "changeit"; *password; password++)
        buf_add_u16(&prefix, (uint16_t)*password);
    buf_add_text(&prefix, "Mighty Aphrodite"); /* the format's own constant */

    SHA_CTX context;
    unsigned char digest[SHA_DIGEST_LENGTH];
    SHA1_Init(&context);
    SHA1_Update(&context, prefix.data, prefix.length);
    SHA1_Update(&context, store->data, store->length);
    SHA1_Final(digest, &context);
    buf_add(store, digest, sizeof digest);
}

bool keystore_write_java(struct buf *out, const char *base64)
{
    AUTO_BUF struct buf certificate = {0};
    if (!decode(&certificate, base64))
        return false;
    buf_add_u32(out, JKS_MAGIC);
    buf_add_u32(out, JKS_VERSION);
    buf_add_u32(out, 1); /* entries */
    buf_add_u32(out, JKS_TRUSTED_CERTIFICATE);
    add_name(out, "rowfence");
    buf_add_u64(out, 0); /* when it was added */
    add_name(out, "X.509");
    buf_add_u32(out, (uint32_t)certificate.length);
    buf_add(out, certificate.data, certificate.length);
    add_checksum(out);
    return true;
}
