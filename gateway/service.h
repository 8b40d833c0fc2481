/* What every thread of the gateway shares: the settings in force, the log and the authority. */
#pragma once

#include <stdatomic.h>

#include "audit/audit.h"
#include "gateway/authority.h"
#include "gateway/secret.h"
#include "gateway/settings.h"

/* One reading of the configuration. A call keeps the snapshot that it began with. */
struct snapshot {
    struct gateway_settings settings;
    struct secrets secrets;
    atomic_int holders;
};

struct service {
    char *state_dir;
    struct authority *authority;
    pthread_mutex_t lock; /* for the two below */
    struct snapshot *snapshot;
    struct audit *audit;
};

/* Both take the settings, even on failure. */
MUST_CHECK struct service *service_open(const struct gateway_settings *settings,
                                        struct error *error);
void service_reload(struct service *service, const struct gateway_settings *settings);
void service_close(struct service *service);

NEVER_NULL struct snapshot *service_hold_snapshot(struct service *service);
void service_release_snapshot(struct snapshot *snapshot);

/* Whether every record so far, which for the second includes this one, has reached the kernel. */
MUST_CHECK bool service_log_is_written(struct service *service);
bool service_log_has_budget(struct service *service, const char *tenant);
MUST_CHECK bool service_record(struct service *service, const char *tenant, const char *type,
                               const struct audit_field *fields, size_t field_count);
