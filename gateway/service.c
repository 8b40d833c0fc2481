#include "gateway/service.h"

#include <stdlib.h>

static struct edition *edition_of(const struct gateway_settings *settings)
{
    struct edition *edition = xmalloc(sizeof *edition);
    *edition = (struct edition){.settings = *settings, .secrets = SECRETS_EMPTY, .holders = 1};
    return edition;
}

struct service *service_open(const struct gateway_settings *settings, struct error *error)
{
    struct service *service = xmalloc(sizeof *service);
    *service = (struct service){.state_dir = xstrdup(settings->state_dir),
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .edition = edition_of(settings)};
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
    struct edition *old = service->edition;
    service->edition = edition_of(settings);
    audit_configure(service->audit, settings->audit);
    pthread_mutex_unlock(&service->lock);
    service_release_edition(old);
}

void service_close(struct service *service)
{
    if (!service)
        return;
    audit_close(service->audit);
    service_release_edition(service->edition);
    authority_close(service->authority);
    free(service->state_dir);
    free(service);
}

struct edition *service_hold_edition(struct service *service)
{
    pthread_mutex_lock(&service->lock);
    struct edition *edition = service->edition;
    edition->holders++;
    pthread_mutex_unlock(&service->lock);
    return edition;
}

void service_release_edition(struct edition *edition)
{
    if (!edition || --edition->holders > 0)
        return;
    secrets_free(&edition->secrets);
    edition->settings.release(edition->settings.owner);
    free(edition);
}

bool service_log_is_written(struct service *service)
{
    struct error error;
    pthread_mutex_lock(&service->lock);
    bool written = audit_flush(service->audit, &error);
    pthread_mutex_unlock(&service->lock);
    return written;
}

bool service_record(struct service *service, const char *tenant, const char *type,
                    const struct audit_field *fields, size_t field_count)
{
    pthread_mutex_lock(&service->lock);
    audit_event(service->audit, tenant, type, fields, field_count);
    pthread_mutex_unlock(&service->lock);
    return service_log_is_written(service);
}
