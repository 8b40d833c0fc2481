#include "common/chain.h"

#include <assert.h>

static void insert(struct chain *chain, struct link *link, struct link *previous, struct link *next)
{
    assert(!link->chain);
    *link = (struct link){.previous = previous, .next = next, .chain = chain};
    *(previous ? &previous->next : &chain->first) = link;
    *(next ? &next->previous : &chain->last) = link;
    chain->count++;
}

void chain_append(struct chain *chain, struct link *link)
{
    insert(chain, link, chain->last, NULL);
}

void chain_prepend(struct chain *chain, struct link *link)
{
    insert(chain, link, NULL, chain->first);
}

void chain_remove(struct link *link)
{
    struct chain *chain = link->chain;
    if (!chain)
        return;
    *(link->previous ? &link->previous->next : &chain->first) = link->next;
    *(link->next ? &link->next->previous : &chain->last) = link->previous;
    chain->count--;
    *link = (struct link){0};
}

struct link *chain_shift(struct chain *chain)
{
    struct link *link = chain->first;
    if (link)
        chain_remove(link);
    return link;
}
