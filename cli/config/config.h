/* The configuration file, read into each module's own options. */
#pragma once

#include "audit/options.h"
#include "cli/config/node.h"
#include "gateway/options.h"
#include "policy/policy.h"
#include "proxy/base/options.h"
#include "runner/options.h"

#define CONFIG_DEFAULT_PATH "rowfence.yaml"

struct config {
    struct arena arena; /* owns everything below */
    const char *path;   /* absolute */
    const char *state_dir;
    struct policy policy;
    struct proxy_options proxy;
    struct audit_options audit;
    struct runner_options sandbox;
    struct gateway_options gateway;
};

MUST_CHECK struct config *config_load(const char *path, struct error *error);
void config_free(struct config *config);

/* Reads HOST:PORT, with brackets around an IPv6 address. */
MUST_CHECK bool config_parse_address(struct arena *arena, const char *text,
                                     struct address *address);

/* One for each module, in a file of its name. They report through config_fail(). */
void config_read_policy(struct config_node *root, struct config *config);
void config_read_proxy(struct config_node *root, struct config *config);
void config_read_issuers(struct config_node *root, struct config *config);
void config_read_audit(struct config_node *root, struct config *config);
void config_read_sandbox(struct config_node *root, struct config *config);
void config_read_gateway(struct config_node *root, struct config *config);
