/* Memory that is released all at once. A zeroed struct is an empty arena. */
#pragma once

#include <stdarg.h>

#include "common/base.h"

struct arena {
    struct arena_block *blocks;
};

void arena_free(struct arena *arena);
#define AUTO_ARENA CLEANUP(arena_free)

/* Zeroed, and aligned for any type. */
NEVER_NULL void *arena_alloc(struct arena *arena, size_t count, size_t size);
#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))

NEVER_NULL char *arena_strdup(struct arena *arena, const char *text);
/* Copies `length` bytes and adds a NUL. */
NEVER_NULL char *arena_copy(struct arena *arena, const void *bytes, size_t length);
NEVER_NULL PRINTF_LIKE(2, 3) char *arena_printf(struct arena *arena, const char *format, ...);
NEVER_NULL PRINTF_LIKE(2, 0) char *arena_vprintf(struct arena *arena, const char *format,
                                                 va_list arguments);

/* Returns `items`, or a larger copy, with room for one more. Only for arrays that it made. */
NEVER_NULL void *arena_grow(struct arena *arena, void *items, size_t count, size_t size);

/* An array that grows in an arena. A zeroed one is empty. */
#define LIST_OF(type) \
    struct {          \
        type *items;  \
        size_t count; \
    }

#define LIST_ADD(arena, list, ...)                                                       \
    do {                                                                                 \
        (list).items =                                                                   \
            arena_grow(arena, (void *)(list).items, (list).count, sizeof *(list).items); \
        (list).items[(list).count] = (__VA_ARGS__);                                      \
        (list).count++;                                                                  \
    } while (0)
