#include "cli/config/config.h"

enum {
    NOBODY = 65534
};

static void read_limits(struct config_node *section, struct runner_options *options)
{
    for (int i = 0; i < LIMIT_COUNT; i++) {
        struct config_node *node = config_get(section, limit_rules[i].key);
        struct error error;
        if (!limit_read((enum limit)i, config_text(node, limit_rules[i].fallback),
                        &options->limits[i], &error))
            config_fail(node, "%s", error.message);
    }
}

static void read_shares(struct config_node *list, bool writable, struct config *config)
{
    for (size_t i = 0; i < config_item_count(list); i++) {
        struct config_node *item = config_item(list, i);
        struct share share = share_read(&config->arena, config_text(item, ""), writable);
        share.source = config_resolve(item, share.source);
        LIST_ADD(&config->arena, config->sandbox.shares, share);
    }
}

static void read_environment(struct config_node *node, struct config *config)
{
    bool is_mapping = config_is_mapping(node);
    size_t count = is_mapping ? config_entry_count(node) : config_item_count(node);
    for (size_t i = 0; i < count; i++) {
        const char *name = NULL;
        const char *text =
            config_text(is_mapping ? config_entry(node, i, &name) : config_item(node, i), "");
        LIST_ADD(&config->arena, config->sandbox.environment,
                 name ? arena_printf(&config->arena, "%s=%s", name, text) : text);
    }
}

static void read_remote(struct config_node *section, struct remote_proxy *remote,
                        struct arena *arena)
{
    if (!section)
        return;
    remote->host = config_text(config_get(section, "host"), NULL);
    remote->port = arena_printf(
        arena, "%d", (int)config_integer(config_get(section, "port"), 1, UINT16_MAX, 6543));
    remote->tls = config_flag(config_get(section, "tls"), true);
    remote->ca_file = config_path(config_get(section, "ca_file"), NULL);
    if (!remote->host)
        config_fail(section, "add `host`, the name in the remote proxy's certificate");
}

void config_read_sandbox(struct config_node *root, struct config *config)
{
    struct runner_options *options = &config->sandbox;
    struct config_node *section = config_get(root, "sandbox");
    read_limits(section, options);
    options->allow_weak_limits = config_flag(config_get(section, "allow_weak_limits"), false);
    options->cgroup = config_text(config_get(section, "cgroup"), NULL);
    options->host_user =
        (uint32_t)config_integer(config_get(section, "host_user"), 1, INT32_MAX, NOBODY);
    options->storage_dir = config_path(config_get(section, "storage_dir"), NULL);
    read_shares(config_get(section, "ro"), false, config);
    read_shares(config_get(section, "rw"), true, config);
    read_environment(config_get(section, "env"), config);
    read_remote(config_get(section, "remote_proxy"), &options->remote, &config->arena);

    struct config_node *programs = config_get(section, "programs");
    for (size_t i = 0; i < config_item_count(programs); i++)
        LIST_ADD(&config->arena, options->programs, config_text(config_item(programs, i), ""));
    if (programs && options->programs.count == 0)
        config_fail(programs, "list at least one program, or remove the key to allow them all");
}
