#include "common/arena.h"

#include <assert.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Under a sanitizer every allocation gets a block of its own, so that overruns are caught. */
#ifdef ROWFENCE_SANITIZED
enum {
    BLOCK_SIZE = 0,
    ROUNDING = 1
};
#else
enum {
    BLOCK_SIZE = 16 * 1024,
    ROUNDING = alignof(max_align_t)
};
#endif

struct arena_block {
    struct arena_block *next;
    size_t used;
    size_t size;
    alignas(max_align_t) char bytes[];
};

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4)
        abort();
    bytes = (bytes + ROUNDING - 1) / ROUNDING * ROUNDING;

    struct arena_block *block = arena->blocks;
    if (!block || bytes > block->size - block->used) {
        size_t room = bytes > BLOCK_SIZE ? bytes : BLOCK_SIZE;
        block = xmalloc(sizeof *block + room);
        *block = (struct arena_block){.next = arena->blocks, .size = room};
        arena->blocks = block;
    }
    void *memory = block->bytes + block->used;
    block->used += bytes;
    return memset(memory, 0, bytes);
}

char *arena_copy(struct arena *arena, const void *bytes, size_t length)
{
    char *copy = arena_alloc(arena, length + 1, 1);
    if (length)
        memcpy(copy, bytes, length);
    return copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text));
}

char *arena_vprintf(struct arena *arena, const char *format, va_list arguments)
{
    char short_text[256];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(short_text, sizeof short_text, format, arguments);
    assert(length >= 0);
    char *text = arena_alloc(arena, (size_t)length + 1, 1);
    if ((size_t)length < sizeof short_text)
        memcpy(text, short_text, (size_t)length);
    else
        vsnprintf(text, (size_t)length + 1, format, again);
    va_end(again);
    return text;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return text;
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t size)
{
    /* The capacity is implied: four, or the count rounded up to a power of two. */
    if (count == 0)
        return arena_alloc(arena, 4, size);
    if (count < 4 || (count & (count - 1)) != 0)
        return items;
    return memcpy(arena_alloc(arena, count * 2, size), items, count * size);
}
