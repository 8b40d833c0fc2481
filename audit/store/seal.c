/* Nettle, because OpenSSL's HMAC starts its providers, which adds a third to a sandbox's start. */
#include "audit/store/seal.h"

#include <errno.h>
#include <fcntl.h>
#include <nettle/hmac.h>
#include <nettle/memops.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "audit/json.h"
#include "common/file.h"

#define KEY_HEADER "rowfence audit key 1\n"
#define BEFORE_SEQ ",\"seq\":"
#define BEFORE_HASH ",\"hash\":\""
#define AFTER_HASH "\"}"

enum {
    HASH_MEMBER_LENGTH = sizeof BEFORE_HASH - 1 + SEAL_LENGTH + sizeof AFTER_HASH - 1
};

struct key_file {
    char header[sizeof KEY_HEADER - 1];
    unsigned char secret[SHA256_DIGEST_SIZE];
};

void seal_key_prepare(struct seal_key *key, const unsigned char secret[SHA256_DIGEST_SIZE])
{
    key->hmac = xmalloc(sizeof *key->hmac);
    hmac_sha256_set_key(key->hmac, SHA256_DIGEST_SIZE, secret);
}

void seal_key_free(struct seal_key *key)
{
    free(key->hmac);
    key->hmac = NULL;
}

/* The file appears whole or not at all, and of two writers that race, both use the winner's. */
static bool create_key(int state, struct error *error)
{
    struct key_file file;
    unsigned unique = 0;
    memcpy(file.header, KEY_HEADER, sizeof file.header);
    if (getrandom(&unique, sizeof unique, 0) != (ssize_t)sizeof unique ||
        getrandom(file.secret, sizeof file.secret, 0) != (ssize_t)sizeof file.secret)
        return error_errno(error, "cannot make the audit key");

    AUTO_FREE char *draft = xasprintf(SEAL_KEY_FILE ".%08x", unique);
    AUTO_CLOSE int descriptor = openat(state, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    bool made = descriptor >= 0 && file_write_all(descriptor, &file, sizeof file) &&
                fsync(descriptor) == 0 &&
                (linkat(state, draft, state, SEAL_KEY_FILE, 0) == 0 || errno == EEXIST);
    if (!made)
        error_errno(error, "cannot write " SEAL_KEY_FILE " in state_dir");
    unlinkat(state, draft, 0);
    explicit_bzero(&file, sizeof file);
    return made;
}

bool seal_key_load(int state, bool create, struct seal_key *key, struct error *error)
{
    AUTO_CLOSE int descriptor = openat(state, SEAL_KEY_FILE, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0 && errno == ENOENT && create)
        return create_key(state, error) && seal_key_load(state, false, key, error);
    if (descriptor < 0)
        return error_errno(error, "cannot open " SEAL_KEY_FILE " in state_dir");

    struct key_file file;
    bool whole = read(descriptor, &file, sizeof file) == (ssize_t)sizeof file &&
                 memcmp(file.header, KEY_HEADER, sizeof file.header) == 0;
    if (whole)
        seal_key_prepare(key, file.secret);
    explicit_bzero(&file, sizeof file);
    return whole || error_set(error, SEAL_KEY_FILE " in state_dir is damaged, or from a later "
                                                   "release; restore it from a backup");
}

static struct seal seal_of(const unsigned char digest[SHA256_DIGEST_SIZE])
{
    struct seal seal;
    for (size_t i = 0; i < SEAL_LENGTH / 2; i++) {
        seal.hex[2 * i] = "0123456789abcdef"[digest[i] >> 4];
        seal.hex[2 * i + 1] = "0123456789abcdef"[digest[i] & 0xf];
    }
    return seal;
}

struct seal seal_compute(const struct seal_key *key, const struct seal *previous, const char *bytes,
                         size_t length)
{
    unsigned char digest[SHA256_DIGEST_SIZE];
    hmac_sha256_update(key->hmac, SEAL_LENGTH, (const uint8_t *)previous->hex);
    hmac_sha256_update(key->hmac, length, (const uint8_t *)bytes);
    hmac_sha256_digest(key->hmac, sizeof digest, digest);
    return seal_of(digest);
}

struct seal seal_digest(const char *bytes, size_t length)
{
    unsigned char digest[SHA256_DIGEST_SIZE];
    struct sha256_ctx context;
    sha256_init(&context);
    sha256_update(&context, length, (const uint8_t *)bytes);
    sha256_digest(&context, sizeof digest, digest);
    return seal_of(digest);
}

struct chain_link seal_origin(const struct seal_key *key, const char *chain)
{
    struct seal zeroes;
    memset(zeroes.hex, '0', SEAL_LENGTH);
    return (struct chain_link){.seal = seal_compute(key, &zeroes, chain, strlen(chain))};
}

static void add_seq(struct buf *out, int64_t seq)
{
    BUF_ADD_LITERAL(out, BEFORE_SEQ);
    json_add_integer(out, seq);
}

static void add_hash(struct buf *out, const struct seal *seal)
{
    BUF_ADD_LITERAL(out, BEFORE_HASH);
    buf_add(out, seal->hex, SEAL_LENGTH);
    BUF_ADD_LITERAL(out, AFTER_HASH "\n");
}

void seal_add_line(const struct seal_key *key, struct chain_link *last, const char *record,
                   size_t length, struct buf *out)
{
    size_t start = out->length;
    buf_add(out, record, length);
    add_seq(out, ++last->seq);
    last->seal = seal_compute(key, &last->seal, out->data + start, out->length - start);
    add_hash(out, &last->seal);
}

void seal_add_expiry(const struct seal_key *key, const char *chain, const struct chain_link *last,
                     struct buf *out)
{
    AUTO_FREE char *claim = xasprintf("expired %lld %s", (long long)last->seq, chain);
    BUF_ADD_LITERAL(out, "{\"v\":1,\"type\":\"expired\"");
    json_member_bytes(out, "proof", seal_compute(key, &last->seal, claim, strlen(claim)).hex,
                      SEAL_LENGTH);
    add_seq(out, last->seq);
    add_hash(out, &last->seal);
}

bool seal_read_link(const char *line, size_t length, struct chain_link *link)
{
    if (length < HASH_MEMBER_LENGTH)
        return false;
    size_t at = length - HASH_MEMBER_LENGTH;
    const char *hex = line + at + strlen(BEFORE_HASH);
    if (memcmp(line + at, BEFORE_HASH, strlen(BEFORE_HASH)) != 0 ||
        memcmp(hex + SEAL_LENGTH, AFTER_HASH, strlen(AFTER_HASH)) != 0)
        return false;

    int64_t seq = 0;
    for (int64_t unit = 1; at && line[at - 1] >= '0' && line[at - 1] <= '9'; unit *= 10) {
        if (unit > INT64_MAX / 100)
            return false;
        seq += (line[--at] - '0') * unit;
    }
    if (!seq || at < strlen(BEFORE_SEQ) ||
        memcmp(line + at - strlen(BEFORE_SEQ), BEFORE_SEQ, strlen(BEFORE_SEQ)) != 0)
        return false;
    link->seq = seq;
    memcpy(link->seal.hex, hex, SEAL_LENGTH);
    return true;
}

bool seal_follows(const struct seal_key *key, const struct seal *previous, const char *line,
                  size_t length)
{
    struct chain_link link;
    return seal_read_link(line, length, &link) &&
           memeql_sec(seal_compute(key, previous, line, length - HASH_MEMBER_LENGTH).hex,
                      link.seal.hex, SEAL_LENGTH);
}
