#include "common/map.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

struct map_entry {
    struct map_entry *next;
    uint64_t hash;
    void *value;
    size_t length;
    char key[];
};

/* Clients choose many of the keys. A secret seed keeps them from choosing the buckets too. */
static uint64_t seed[2];

__attribute__((constructor)) static void choose_seed(void)
{
    if (getrandom(seed, sizeof seed, 0) != (ssize_t)sizeof seed)
        abort();
}

static uint64_t fold(uint64_t left, uint64_t right)
{
    unsigned __int128 product = (unsigned __int128)left * right;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t map_hash(uint64_t start, const void *key, size_t length)
{
    const char *bytes = key;
    uint64_t hash = seed[0] ^ start ^ length;
    uint64_t words[2];
    for (; length >= sizeof words; bytes += sizeof words, length -= sizeof words) {
        memcpy(words, bytes, sizeof words);
        hash = fold(words[0] ^ seed[1], words[1] ^ hash);
    }
    memset(words, 0, sizeof words);
    if (length)
        memcpy(words, bytes, length);
    return fold(fold(words[0] ^ seed[1], words[1] ^ hash), seed[0] | 1);
}

/* The link that points to the key's entry, or the empty link at the end of its bucket. */
static struct map_entry **find(const struct map *map, const void *key, size_t length, uint64_t hash)
{
    struct map_entry **link = &map->buckets[hash & (map->bucket_count - 1)];
    while (*link && ((*link)->hash != hash || (*link)->length != length ||
                     (length && memcmp((*link)->key, key, length) != 0)))
        link = &(*link)->next;
    return link;
}

static void grow(struct map *map)
{
    size_t count = map->bucket_count ? map->bucket_count * 2 : 8;
    struct map_entry **buckets = xcalloc(count, sizeof *buckets);
    for (size_t i = 0; i < map->bucket_count; i++) {
        while (map->buckets[i]) {
            struct map_entry *entry = map->buckets[i];
            map->buckets[i] = entry->next;
            entry->next = buckets[entry->hash & (count - 1)];
            buckets[entry->hash & (count - 1)] = entry;
        }
    }
    free(map->buckets);
    map->buckets = buckets;
    map->bucket_count = count;
}

void map_free(struct map *map, void (*release)(void *value))
{
    for (size_t i = 0; i < map->bucket_count; i++) {
        while (map->buckets[i]) {
            struct map_entry *entry = map->buckets[i];
            map->buckets[i] = entry->next;
            if (release)
                release(entry->value);
            free(entry);
        }
    }
    free(map->buckets);
    *map = (struct map){0};
}

void *map_get(const struct map *map, const void *key, size_t length)
{
    if (!map->count)
        return NULL;
    const struct map_entry *entry = *find(map, key, length, map_hash(0, key, length));
    return entry ? entry->value : NULL;
}

void *map_put(struct map *map, const void *key, size_t length, void *value)
{
    if (map->count >= map->bucket_count)
        grow(map);
    uint64_t hash = map_hash(0, key, length);
    struct map_entry **link = find(map, key, length, hash);
    if (!*link) {
        *link = xmalloc(sizeof **link + length + 1);
        **link = (struct map_entry){.hash = hash, .length = length};
        if (length)
            memcpy((*link)->key, key, length);
        (*link)->key[length] = '\0';
        map->count++;
    }
    void *previous = (*link)->value;
    (*link)->value = value;
    return previous;
}

void *map_remove(struct map *map, const void *key, size_t length)
{
    if (!map->count)
        return NULL;
    struct map_entry **link = find(map, key, length, map_hash(0, key, length));
    struct map_entry *entry = *link;
    if (!entry)
        return NULL;
    void *value = entry->value;
    *link = entry->next;
    free(entry);
    map->count--;
    return value;
}

void *map_get_text(const struct map *map, const char *key)
{
    return map_get(map, key, strlen(key));
}

void *map_put_text(struct map *map, const char *key, void *value)
{
    return map_put(map, key, strlen(key), value);
}

void *map_remove_text(struct map *map, const char *key)
{
    return map_remove(map, key, strlen(key));
}

bool map_next(const struct map *map, struct map_walk *walk)
{
    while (!walk->next && walk->bucket < map->bucket_count)
        walk->next = map->buckets[walk->bucket++];
    const struct map_entry *entry = walk->next;
    if (!entry)
        return false;
    walk->key = entry->key;
    walk->length = entry->length;
    walk->value = entry->value;
    walk->next = entry->next;
    return true;
}
