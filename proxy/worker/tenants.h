/* What each tenant is using, counted across all workers. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "common/map.h"

/* Zero it, and initialize the lock. */
struct tenants {
    pthread_mutex_t lock;
    struct map by_name;
};

/* Kept after its last connection closes, or reconnecting would renew its allowance. */
struct tenant {
    int64_t connections;     /* these two are under the lock */
    int64_t spent_until_ns;  /* each statement uses up its part of a second */
    int64_t logged_until_us; /* likewise, each byte of the server's log; also under the lock */
    atomic_size_t memory;
    atomic_int_fast64_t servers; /* the connections that its sessions hold */
};

/* Counts a connection. NULL when the tenant has `most` already; 0 is no limit. */
MUST_CHECK struct tenant *tenants_connect(struct tenants *tenants, const char *name, int64_t most);
void tenants_disconnect(struct tenants *tenants, struct tenant *tenant);
/* Counts a statement, unless that would be over the rate. A second's worth may come at once. */
MUST_CHECK bool tenants_admit_statement(struct tenants *tenants, struct tenant *tenant,
                                        int64_t per_second, int64_t now_us);
/* Counts parse trees in the server's log. Returns when the tenant is within its allowance again. */
int64_t tenants_charge_server_log(struct tenants *tenants, struct tenant *tenant, size_t bytes,
                                  int64_t now_us);
