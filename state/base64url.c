#include "state/base64url.h"

#include <nettle/base64.h>
#include <string.h>

#define BASE64URL "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

size_t base64url_encode(char *out, const void *bytes, size_t length)
{
    struct base64_encode_ctx context;
    base64url_encode_init(&context);
    size_t done = base64_encode_update(&context, out, length, bytes);
    base64_encode_final(&context, out + done);
    length = (4 * length + 2) / 3;
    out[length] = '\0';
    return length;
}

bool base64url_decode(struct buf *out, const char *text)
{
    size_t length = strlen(text);
    if (strspn(text, BASE64URL) != length || length % 4 == 1)
        return false;
    struct base64_decode_ctx context;
    base64url_decode_init(&context);
    size_t decoded = length;
    if (!base64_decode_update(&context, &decoded, (uint8_t *)buf_reserve(out, length), length,
                              text))
        return false;
    buf_commit(out, decoded);
    return true;
}
