/* The upstream servers that have been opened, each with the loader that follows its schema. */
#pragma once

#include "loader/loader.h"
#include "proxy/base/options.h"

struct upstream {
    char *url;
    struct catalog_loader *loader;
};

/* Zero it. The list only ever grows, and is in the order of each worker's sites. */
struct upstreams {
    struct upstream *items;
    size_t count;
};

/*
 * Reads the servers that the options use, and changes nothing that a client can see. The policy
 * must fit each one that answers, and one must answer. Whatever the outcome, upstreams_use()
 * follows.
 */
MUST_CHECK bool upstreams_try(struct upstreams *upstreams, const struct proxy_options *options,
                              const struct policy *policy, struct error *error);
/* Puts the policy in force on the servers that the options use, and leaves the others alone. */
void upstreams_use(const struct upstreams *upstreams, const struct proxy_options *options,
                   const struct policy *policy);
void upstreams_free(struct upstreams *upstreams);
