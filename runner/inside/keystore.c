#include "runner/inside/keystore.h"

#include <nettle/base64.h>
#include <nettle/sha1.h>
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
    size_t decoded = length;
    struct base64_decode_ctx context;
    base64_decode_init(&context);
    if (!base64_decode_update(&context, &decoded, (uint8_t *)buf_reserve(out, length), length,
                              base64) ||
        !base64_decode_final(&context) || !decoded)
        return false;
    buf_commit(out, decoded);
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

    struct sha1_ctx context;
    uint8_t digest[SHA1_DIGEST_SIZE];
    sha1_init(&context);
    sha1_update(&context, prefix.length, (const uint8_t *)prefix.data);
    sha1_update(&context, store->length, (const uint8_t *)store->data);
    sha1_digest(&context, sizeof digest, digest);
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
