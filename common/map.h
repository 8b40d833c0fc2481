/* A hash table from bytes to pointers. Keys are copied. A zeroed struct is an empty map. */
#pragma once

#include "common/base.h"

struct map {
    struct map_entry **buckets;
    size_t bucket_count;
    size_t count;
};

/* `release`, unless NULL, is called on each value. */
void map_free(struct map *map, void (*release)(void *value));

/* Keyed with a secret, so that no one can choose bytes that collide. `start` chains several. */
uint64_t map_hash(uint64_t start, const void *key, size_t length);

void *map_get(const struct map *map, const void *key, size_t length);
/* Both return the value that was there, or NULL. */
void *map_put(struct map *map, const void *key, size_t length, void *value);
void *map_remove(struct map *map, const void *key, size_t length);

void *map_get_text(const struct map *map, const char *key);
void *map_put_text(struct map *map, const char *key, void *value);
void *map_remove_text(struct map *map, const char *key);

/* Start with a zeroed walk. The entry just visited may be removed; nothing may be added. */
struct map_walk {
    const char *key; /* NUL-terminated */
    size_t length;
    void *value;
    size_t bucket;
    struct map_entry *next;
};
bool map_next(const struct map *map, struct map_walk *walk);
