#include "cli/config/config.h"

#include <stdlib.h>
#include <string.h>

#include "cli/config/document.h"
static bool check_version(struct config_node *root, struct error *error, const char *path)
{
    struct config_node *node = config_get(root, "version");
    const char *version = config_text(node, "1");
    if (strcmp(version, "1") == 0)
        return true;
    return error_set(error,
                     "%s:%d: version: this release reads version 1, not %s; upgrade rowfence", path,
                     config_line(node), version);
}

static bool read_file(struct config *config, const char *path, struct error *error)
{
    struct config_node *root = config_parse(&config->arena, path, error);
    if (!root || !check_version(root, error, path))
        return false;

    const char *slash = strrchr(path, '/');
    config->path = config_resolve(root, slash ? slash + 1 : path);
    config->state_dir = config_path(config_get(root, "state_dir"), config_resolve(root, "state"));
    config->policy.file = arena_strdup(&config->arena, path);
    config_read_policy(root, config);
    config_read_proxy(root, config);
    config_read_issuers(root, config);
    config_read_audit(root, config);
    config_read_sandbox(root, config);
    config_read_gateway(root, config);
    return config_finish(root, error);
}

struct config *config_load(const char *path, struct error *error)
{
    struct config *config = xcalloc(1, sizeof *config);
    if (read_file(config, path, error))
        return config;
    config_free(config);
    return NULL;
}

void config_free(struct config *config)
{
    if (!config)
        return;
    arena_free(&config->arena);
    free(config);
}
