#include "proxy/worker/worker.h"

#include "proxy/base/note.h"

void worker_refresh_credentials(struct worker *worker)
{
    struct error ignored; /* the keys stay as they were */
    (void)!keyring_refresh(worker->keyring, &ignored);
    worker->must_recheck = revocations_refresh(worker->revocations) || worker->must_recheck;
}

bool worker_flush_log(struct worker *worker)
{
    struct error error;
    bool flushed = !worker->audit || audit_flush(worker->audit, &error);
    if (!flushed && !worker->group.log_is_failing)
        note("refusing statements until the audit log can be written: %s", error.message);
    else if (flushed && worker->group.log_is_failing)
        note("the audit log can be written again");
    worker->group.log_is_failing = !flushed;
    return flushed;
}

struct site *worker_site_of(const struct worker *worker, const struct claims *claims)
{
    const struct proxy_options *options = worker->setup.options;
    const char *url = proxy_upstream_of(options, claims->tenants[0]);
    for (size_t i = 1; i < claims->tenant_count; i++) {
        if (strcmp(proxy_upstream_of(options, claims->tenants[i]), url) != 0)
            return NULL;
    }
    for (size_t i = 0; i < worker->site_count; i++) {
        if (strcmp(worker->sites[i]->pool.upstream, url) == 0)
            return worker->sites[i];
    }
    return NULL;
}

bool site_is_ready(const struct site *site, struct refusal *refusal)
{
    if (rewriter_pool_rules(site->rewriters)->ruleset)
        return true;
    struct checks checks;
    rules_release(catalog_loader_current(site->loader, &checks));
    refusal_of_unreachable(refusal, checks.cause.message);
    return false;
}
