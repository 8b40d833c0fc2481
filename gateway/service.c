#include "gateway/service.h"

#include <stdlib.h>

static struct snapshot *snapshot_of(const struct gateway_settings *settings)
{
    struct snapshot *snapshot = xmalloc(sizeof *snapshot);
    *snapshot = (struct snapshot){.settings = *settings, .secrets = SECRETS_EMPTY, .holders = 1};
    return snapshot;
}

struct service *service_open(const struct gateway_settings *settings, struct error *error)
{
    struct service *service = xmalloc(sizeof *service);
    *service = (struct service){.state_dir = xstrdup(settings->state_dir),
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .snapshot = snapshot_of(settings)};
    service->authority = authority_open(service->state_dir, error);
    if (service->authority)
        service->audit = audit_open(service->state_dir, settings->audit, "gateway", error);
    if (service->audit)
        return service;
    service_close(service);
    return NULL;
}

void service_reload(struct service *service, const struct gateway_settings *settings)
{
    pthread_mutex_lock(&service->lock);
    struct snapshot *old = service->snapshot;
    service->snapshot = snapshot_of(settings);
    audit_configure(service->audit, settings->audit);
    pthread_mutex_unlock(&service->lock);
    service_release_snapshot(old);
}

void service_close(struct service *service)
{
    if (!service)
        return;
    audit_close(service->audit);
    service_release_snapshot(service->snapshot);
    authority_close(service->authority);
    free(service->state_dir);
    free(service);
}

struct snapshot *service_hold_snapshot(struct service *service)
{
    pthread_mutex_lock(&service->lock);
    struct snapshot *snapshot = service->snapshot;
    snapshot->holders++;
    pthread_mutex_unlock(&service->lock);
    return snapshot;
}

void service_release_snapshot(struct snapshot *snapshot)
{
    if (!snapshot || --snapshot->holders > 0)
        return;
    secrets_free(&snapshot->secrets);
    snapshot->settings.release(snapshot->settings.owner);
    free(snapshot);
}

bool service_log_is_written(struct service *service)
{
    struct error error;
    pthread_mutex_lock(&service->lock);
    bool written = audit_flush(service->audit, &error);
    pthread_mutex_unlock(&service->lock);
    return written;
}

bool service_log_has_budget(struct service *service, const char *tenant)
{
    pthread_mutex_lock(&service->lock);
    bool has_budget = audit_wait_us(service->audit, &tenant, 1) == 0;
    pthread_mutex_unlock(&service->lock);
    return has_budget;
}

bool service_record(struct service *service, const char *tenant, const char *type,
                    const struct audit_field *fields, size_t field_count)
{
    pthread_mutex_lock(&service->lock);
    audit_event(service->audit, tenant, type, fields, field_count);
    pthread_mutex_unlock(&service->lock);
    return service_log_is_written(service);
}
