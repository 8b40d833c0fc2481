/* What every thread of the gateway shares: the settings in force, the log and the authority. */
#pragma once

#include <stdatomic.h>

#include "audit/audit.h"
#include "gateway/authority.h"
#include "gateway/secret.h"
#include "gateway/server.h"

/* One reading of the configuration. A call keeps the edition that it began with. */
struct edition {
    struct gateway_settings settings;
    struct secrets secrets;
    atomic_int holders;
};

struct service {
    char *state_dir;
    struct authority *authority;
    pthread_mutex_t lock; /* for the two below */
    struct edition *edition;
    struct audit *audit;
};

/* Both take the settings, even on failure. */
MUST_CHECK struct service *service_open(const struct gateway_settings *settings,
                                        struct error *error);
void service_reload(struct service *service, const struct gateway_settings *settings);
void service_close(struct service *service);

NEVER_NULL struct edition *service_hold_edition(struct service *service);
void service_release_edition(struct edition *edition);

/* Whether every record so far, which for the second includes this one, has reached the kernel. */
MUST_CHECK bool service_log_is_written(struct service *service);
MUST_CHECK bool service_record(struct service *service, const char *tenant, const char *type,
                               const struct audit_field *fields, size_t field_count);
