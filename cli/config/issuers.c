#include <string.h>

#include "cli/config/config.h"
#include "common/words.h"

static const char *read_name(struct config_node *node)
{
    const char *name = config_text(node, "");
    if (node && !name[0])
        config_fail(node, "this cannot be empty");
    return name;
}

static void read_mappings(struct config_node *claims, struct arena *arena,
                          struct issuer_options *issuer)
{
    for (size_t i = 0; i < config_entry_count(claims); i++) {
        struct claim_mapping mapping = {.name = ""};
        struct config_node *path = config_entry(claims, i, &mapping.name);
        for (size_t level = 0; level < config_item_count(path); level++)
            LIST_ADD(arena, mapping.path, read_name(config_item(path, level)));
        if (!mapping.name[0] || !mapping.path.count)
            config_fail(claims, "map each name to the issuer's, such as `tenant: org_id`");
        else if (words_contain("iss aud exp nbf iat", mapping.name))
            config_fail(claims, "`%s` has its standard meaning, and cannot be mapped",
                        mapping.name);
        LIST_ADD(arena, issuer->mappings, mapping);
    }
}

static void read_issuer(struct config_node *node, struct arena *arena,
                        struct issuer_options *issuer)
{
    issuer->name = read_name(config_get(node, "issuer"));
    struct config_node *audiences = config_get(node, "audience");
    for (size_t i = 0; i < config_item_count(audiences); i++)
        LIST_ADD(arena, issuer->audiences, read_name(config_item(audiences, i)));
    issuer->key_file = config_path(config_get(node, "key_file"), NULL);
    issuer->jwks_url = config_text(config_get(node, "jwks_url"), NULL);
    issuer->ca_file = config_path(config_get(node, "ca_file"), NULL);
    read_mappings(config_get(node, "claims"), arena, issuer);

    if (!issuer->name[0])
        config_fail(node, "add `issuer`, which is the `iss` of its tokens");
    if (!issuer->audiences.count)
        config_fail(node, "add `audience`, which the `aud` of its tokens must hold");
    if (!issuer->key_file == !issuer->jwks_url)
        config_fail(node, "give either key_file or jwks_url");
    if (issuer->ca_file && !issuer->jwks_url)
        config_fail(node, "ca_file goes with jwks_url");
}

void config_read_issuers(struct config_node *root, struct config *config)
{
    struct proxy_options *options = &config->proxy;
    struct config_node *list = config_get(root, "issuers");
    options->issuer_count = config_item_count(list);
    options->issuers = arena_alloc(&config->arena, options->issuer_count, sizeof *options->issuers);
    for (size_t i = 0; i < options->issuer_count; i++) {
        struct config_node *node = config_item(list, i);
        read_issuer(node, &config->arena, &options->issuers[i]);
        for (size_t j = 0; j < i; j++) {
            if (strcmp(options->issuers[j].name, options->issuers[i].name) == 0)
                config_fail(node, "this issuer is listed twice; one entry can have several keys "
                                  "and audiences");
        }
    }
}
