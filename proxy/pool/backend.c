#include "proxy/pool/backend.h"

#include <stdlib.h>

#include "proxy/wire/pairs.h"

enum {
    /* Of text. The server's trees and plans can take over 100 times as much. */
    MAX_KEPT_BYTES = 512 * 1024,
    /* A statement `EXECUTE p` needs both itself and p. */
    ALWAYS_KEPT = 2
};

struct kept {
    struct link link;
    uint64_t number;
    size_t bytes;
    size_t key_length;
    char key[];
};

void backend_free(struct backend *backend)
{
    backend_forget_statements(backend);
    buf_free(&backend->parameters);
}

void backend_set_parameter(struct backend *backend, const char *name, const char *value)
{
    struct buf *parameters = &backend->parameters;
    pairs_put(parameters, name, value);
    backend->parameters_checksum = wire_checksum(parameters->data, parameters->length, 1);
}

uint64_t backend_find_statement(struct backend *backend, const struct buf *key)
{
    struct kept *kept = map_get(&backend->kept_by_key, key->data, key->length);
    if (!kept)
        return 0;
    chain_remove(&kept->link);
    chain_append(&backend->kept, &kept->link);
    return kept->number;
}

uint64_t backend_keep_statement(struct backend *backend, const struct buf *key, size_t bytes)
{
    struct kept *kept = xmalloc(sizeof *kept + key->length);
    *kept =
        (struct kept){.number = ++backend->last_number, .bytes = bytes, .key_length = key->length};
    memcpy(kept->key, key->data, key->length);
    map_put(&backend->kept_by_key, key->data, key->length, kept);
    chain_append(&backend->kept, &kept->link);
    backend->kept_bytes += bytes;
    return kept->number;
}

static void forget(struct backend *backend, struct kept *kept)
{
    map_remove(&backend->kept_by_key, kept->key, kept->key_length);
    chain_remove(&kept->link);
    backend->kept_bytes -= kept->bytes;
    free(kept);
}

uint64_t backend_evict_statement(struct backend *backend, size_t most)
{
    size_t count = backend->kept.count;
    if (count <= ALWAYS_KEPT || (count <= most && backend->kept_bytes <= MAX_KEPT_BYTES))
        return 0;
    struct kept *oldest = ITEM_OF(backend->kept.first, struct kept, link);
    uint64_t number = oldest->number;
    forget(backend, oldest);
    return number;
}

void backend_forget_statement(struct backend *backend, uint64_t number)
{
    CHAIN_EACH(kept, &backend->kept, struct kept, link) {
        if (kept->number == number) {
            forget(backend, kept);
            return;
        }
    }
}

void backend_forget_statements(struct backend *backend)
{
    map_free(&backend->kept_by_key, free);
    backend->kept = (struct chain){0};
    backend->kept_bytes = 0;
    backend->unnamed = 0;
    backend->has_switch = false;
}

struct statement_name backend_statement_name(uint64_t number)
{
    if (!number)
        return (struct statement_name){""};
    /* Every Bind needs a name, and printf would be a tenth of its cost. */
    struct statement_name name = {"rowfence_"};
    for (char *letter = name.text + strlen(name.text); number; number /= 16)
        *letter++ = (char)('a' + number % 16);
    return name;
}
