/*
 * Guarantees that a request gets only a template that the rewriter would have made for it. The key
 * holds all that the rewriter is told (protocol_add_settings()), and no tenant, since templates
 * have none. It assumes that it is cleared when the rules change, and that a template says when a
 * literal's value mattered.
 *
 * Keying by shape alone is tempting, but
 *
 *     SET search_path = 'a';  SET search_path = 'b'
 *
 * have one shape. Such a template, and every refusal, is kept under its exact text.
 */
#include "proxy/rewriters/cache.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "common/chain.h"
#include "common/map.h"
#include "proxy/rewriters/protocol.h"
#include "proxy/rewriters/shape.h"

enum {
    LARGEST_SHARE = 8, /* no entry takes more than one in this many bytes */
    ENTRY_OVERHEAD = 96,
};

struct entry {
    struct link by_age;
    struct template *template;
    size_t size;
    char *key;
    size_t key_length;
    size_t literal_count; /* where they were in the text that the template was made for */
    struct source_span literals[];
};

struct template_cache {
    struct map by_key;
    struct chain oldest_first;
    size_t size;
    size_t most_bytes;
    struct buf key; /* of the request in hand, as are the literals */
    struct literals literals;
};

struct template_cache *template_cache_new(size_t most_bytes)
{
    struct template_cache *cache = xcalloc(1, sizeof *cache);
    cache->most_bytes = most_bytes;
    return cache;
}

static void free_entry(void *value)
{
    struct entry *entry = value;
    template_release(entry->template);
    free(entry);
}

void template_cache_clear(struct template_cache *cache)
{
    map_free(&cache->by_key, free_entry);
    cache->oldest_first = (struct chain){0};
    cache->size = 0;
}

void template_cache_free(struct template_cache *cache)
{
    template_cache_clear(cache);
    buf_free(&cache->key);
    free(cache->literals.items);
    free(cache);
}

static void start_key(struct template_cache *cache, const struct rewrite_request *request,
                      char kind)
{
    buf_truncate(&cache->key, 0);
    buf_add_byte(&cache->key, kind);
    protocol_add_settings(&cache->key, request);
}

static bool make_shape_key(struct template_cache *cache, const struct rewrite_request *request)
{
    start_key(cache, request, 'S');
    return shape_of(request->sql, request->length, &cache->key, &cache->literals);
}

static void make_text_key(struct template_cache *cache, const struct rewrite_request *request)
{
    start_key(cache, request, 'T');
    buf_add(&cache->key, request->sql, request->length);
    cache->literals.count = 0;
}

static bool splits_literal(const struct literals *literals, uint32_t offset)
{
    size_t next = source_spans_before(literals->items, literals->count, offset);
    return next < literals->count && literals->items[next].start < offset;
}

/* The rewriter's word is checked as far as it can be from here. */
static bool holds_for_shape(const struct template *template, const struct literals *literals)
{
    if (literals->count == 0)
        return true;
    if (template->depends_on_literals || template->refusal)
        return false;
    for (size_t i = 0; i < template->statement_count; i++) {
        const struct template_statement *statement = &template->statements[i];
        if ((statement->flags & STATEMENT_CHANGES_SETTINGS) || statement->value[0] ||
            splits_literal(literals, statement->source_start) ||
            splits_literal(literals, statement->source_end))
            return false;
    }
    for (size_t i = 0; i < template->piece_count; i++) {
        const struct piece *piece = &template->pieces[i];
        if (piece->kind == PIECE_SOURCE &&
            (splits_literal(literals, piece->offset) ||
             splits_literal(literals, piece->offset + piece->length)))
            return false;
    }
    return true;
}

/* Where an offset into the entry's text lies in a text of the same shape with these literals. */
static uint32_t moved(const struct entry *entry, const struct source_span *literals,
                      uint32_t offset)
{
    size_t before = source_spans_before(entry->literals, entry->literal_count, offset);
    return before ? offset - entry->literals[before - 1].end + literals[before - 1].end : offset;
}

static struct template *fit_template(const struct entry *entry, const struct source_span *literals)
{
    if (entry->literal_count == 0 ||
        memcmp(entry->literals, literals, entry->literal_count * sizeof *literals) == 0)
        return template_retain(entry->template);

    struct template *template = template_copy(entry->template);
    template->origin = template_retain(entry->template);
    for (size_t i = 0; i < template->statement_count; i++) {
        struct template_statement *statement = &template->statements[i];
        statement->source_start = moved(entry, literals, statement->source_start);
        statement->source_end = moved(entry, literals, statement->source_end);
    }
    for (size_t i = 0; i < template->piece_count; i++) {
        struct piece *piece = &template->pieces[i];
        if (piece->kind != PIECE_SOURCE)
            continue;
        uint32_t end = moved(entry, literals, piece->offset + piece->length);
        piece->offset = moved(entry, literals, piece->offset);
        piece->length = end - piece->offset;
    }
    return template;
}

static struct entry *find(const struct template_cache *cache)
{
    return map_get(&cache->by_key, cache->key.data, cache->key.length);
}

struct template *template_cache_get(struct template_cache *cache,
                                    const struct rewrite_request *request)
{
    if (request->length > cache->most_bytes / LARGEST_SHARE)
        return NULL;
    struct entry *entry = make_shape_key(cache, request) ? find(cache) : NULL;
    if (!entry) {
        make_text_key(cache, request);
        entry = find(cache);
    }
    if (!entry)
        return NULL;
    assert(entry->literal_count == cache->literals.count);
    chain_remove(&entry->by_age);
    chain_append(&cache->oldest_first, &entry->by_age);
    return fit_template(entry, cache->literals.items);
}

static void evict_oldest(struct template_cache *cache)
{
    struct entry *entry = ITEM_OF(chain_shift(&cache->oldest_first), struct entry, by_age);
    cache->size -= entry->size;
    free_entry(map_remove(&cache->by_key, entry->key, entry->key_length));
}

void template_cache_put(struct template_cache *cache, const struct rewrite_request *request,
                        struct template *template)
{
    if (request->length > cache->most_bytes / LARGEST_SHARE)
        return;
    if (!make_shape_key(cache, request) || !holds_for_shape(template, &cache->literals))
        make_text_key(cache, request);

    size_t literal_bytes = cache->literals.count * sizeof(struct source_span);
    size_t entry_bytes = sizeof(struct entry) + literal_bytes + cache->key.length;
    size_t size = entry_bytes + cache->key.length + template->size + ENTRY_OVERHEAD;
    if (size > cache->most_bytes / LARGEST_SHARE || find(cache))
        return;
    while (cache->size + size > cache->most_bytes)
        evict_oldest(cache);

    template->serves_shape |= cache->literals.count > 0;
    struct entry *entry = xmalloc(entry_bytes);
    *entry = (struct entry){.template = template_retain(template),
                            .size = size,
                            .key = (char *)entry->literals + literal_bytes,
                            .key_length = cache->key.length,
                            .literal_count = cache->literals.count};
    if (literal_bytes)
        memcpy(entry->literals, cache->literals.items, literal_bytes);
    memcpy(entry->key, cache->key.data, entry->key_length);
    map_put(&cache->by_key, entry->key, entry->key_length, entry);
    chain_append(&cache->oldest_first, &entry->by_age);
    cache->size += size;
}
