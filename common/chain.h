/* A doubly linked list whose links live inside its items. Zeroed, both are empty and unlinked. */
#pragma once

#include "common/base.h"

struct link {
    struct link *previous;
    struct link *next;
    struct chain *chain; /* NULL while in none */
};

struct chain {
    struct link *first;
    struct link *last;
    size_t count;
};

void chain_append(struct chain *chain, struct link *link);
void chain_prepend(struct chain *chain, struct link *link);
/* Does nothing to a link that is in no chain. */
void chain_remove(struct link *link);
/* Removes and returns the first link, or NULL. */
struct link *chain_shift(struct chain *chain);

static inline void *chain_item(const struct link *link, size_t offset)
{
    return link ? (char *)link - offset : NULL;
}

/* The item that holds a link, or NULL for none. */
#define ITEM_OF(link, type, member) ((type *)chain_item(link, offsetof(type, member)))

/* The item just visited may leave the chain. */
#define CHAIN_EACH(item, chain, type, member)                                          \
    for (__typeof__(type) *(item) = ITEM_OF((chain)->first, type, member), *following; \
         (item) && (following = ITEM_OF((item)->member.next, type, member), true);     \
         (item) = following)
