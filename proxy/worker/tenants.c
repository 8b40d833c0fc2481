#include "proxy/worker/tenants.h"

struct tenant *tenants_connect(struct tenants *tenants, const char *name, int64_t most)
{
    pthread_mutex_lock(&tenants->lock);
    struct tenant *tenant = map_get_text(&tenants->by_name, name);
    if (!tenant) {
        tenant = xcalloc(1, sizeof *tenant);
        map_put_text(&tenants->by_name, name, tenant);
    }
    bool admitted = !most || tenant->connections < most;
    tenant->connections += admitted;
    pthread_mutex_unlock(&tenants->lock);
    return admitted ? tenant : NULL;
}

void tenants_disconnect(struct tenants *tenants, struct tenant *tenant)
{
    pthread_mutex_lock(&tenants->lock);
    tenant->connections--;
    pthread_mutex_unlock(&tenants->lock);
}

bool tenants_admit_statement(struct tenants *tenants, struct tenant *tenant, int64_t per_second,
                             int64_t now_us)
{
    const int64_t second_ns = 1000000000;
    int64_t now_ns = now_us * 1000;
    pthread_mutex_lock(&tenants->lock);
    int64_t from = tenant->spent_until_ns > now_ns ? tenant->spent_until_ns : now_ns;
    int64_t until = from + second_ns / per_second;
    bool admitted = until - now_ns <= second_ns;
    if (admitted)
        tenant->spent_until_ns = until;
    pthread_mutex_unlock(&tenants->lock);
    return admitted;
}

/* A byte takes a microsecond, which makes 1 MB a second, and 256 MB may come at once. */
int64_t tenants_charge_server_log(struct tenants *tenants, struct tenant *tenant, size_t bytes,
                                  int64_t now_us)
{
    const int64_t burst_us = 256 * 1000 * 1000;
    pthread_mutex_lock(&tenants->lock);
    int64_t from_us = tenant->logged_until_us > now_us ? tenant->logged_until_us : now_us;
    tenant->logged_until_us = from_us + (int64_t)bytes;
    pthread_mutex_unlock(&tenants->lock);
    return from_us + (int64_t)bytes - burst_us;
}
