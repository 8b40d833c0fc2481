#include "mcp/slots.h"

#include <pthread.h>
#include <stdlib.h>

#include "common/map.h"

struct slots {
    pthread_mutex_t lock;
    size_t left;
    size_t most_per_tenant;
    struct map taken; /* a count for each tenant that holds any */
};

struct slots *slots_new(size_t most, size_t most_per_tenant)
{
    struct slots *slots = xmalloc(sizeof *slots);
    *slots = (struct slots){PTHREAD_MUTEX_INITIALIZER, most, most_per_tenant, .taken = {0}};
    return slots;
}

void slots_free(struct slots *slots)
{
    map_free(&slots->taken, free);
    free(slots);
}

bool slots_take(struct slots *slots, const char *tenant)
{
    pthread_mutex_lock(&slots->lock);
    size_t *count = map_get_text(&slots->taken, tenant);
    bool has_room = slots->left && (!count || *count < slots->most_per_tenant);
    if (has_room) {
        if (!count)
            map_put_text(&slots->taken, tenant, count = xcalloc(1, sizeof *count));
        ++*count;
        slots->left--;
    }
    pthread_mutex_unlock(&slots->lock);
    return has_room;
}

void slots_give_back(struct slots *slots, const char *tenant)
{
    pthread_mutex_lock(&slots->lock);
    size_t *count = map_get_text(&slots->taken, tenant);
    if (--*count == 0)
        free(map_remove_text(&slots->taken, tenant));
    slots->left++;
    pthread_mutex_unlock(&slots->lock);
}
