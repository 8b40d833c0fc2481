#include "proxy/wire/pairs.h"

#include <string.h>

bool pairs_next(const struct buf *pairs, struct pair *pair)
{
    if (pair->end >= pairs->length)
        return false;
    pair->name = pairs->data + pair->end;
    pair->value = pair->name + strlen(pair->name) + 1;
    pair->end = (size_t)(pair->value - pairs->data) + strlen(pair->value) + 1;
    return true;
}

static bool find(const struct buf *pairs, const char *name, struct pair *pair)
{
    while (pairs_next(pairs, pair)) {
        if (strcasecmp(pair->name, name) == 0)
            return true;
    }
    return false;
}

const char *pairs_get(const struct buf *pairs, const char *name, const char *fallback)
{
    struct pair pair = {0};
    return find(pairs, name, &pair) ? pair.value : fallback;
}

void pairs_add(struct buf *pairs, const char *name, const char *value)
{
    buf_add(pairs, name, strlen(name) + 1);
    buf_add(pairs, value, strlen(value) + 1);
}

void pairs_put(struct buf *pairs, const char *name, const char *value)
{
    struct pair old = {0};
    if (!find(pairs, name, &old)) {
        pairs_add(pairs, name, value);
        return;
    }
    struct buf changed = {0};
    buf_add(&changed, pairs->data, (size_t)(old.value - pairs->data));
    buf_add(&changed, value, strlen(value) + 1);
    buf_add(&changed, pairs->data + old.end, pairs->length - old.end);
    buf_free(pairs);
    *pairs = changed;
}
