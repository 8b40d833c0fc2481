#include "prove/worlds/config.h"

#include <string.h>
#include <yaml.h>

#include "common/file.h"
#include "common/words.h"

enum {
    MAX_CONFIG_BYTES = 16 << 20,
    ROOT = 1,
};

/*
 * The file is carried over, and not written from `struct policy`, so that every rule keeps its
 * exact meaning. These are the keys that reach outside: other servers, listeners, files and alerts.
 */
static const char replaced_keys[] =
    "upstream replicas shards state_dir listen socket_dir public_address tls allow_plaintext "
    "max_clients workers pool limits audit metrics alerts apis sandbox issuers functions";

static int add_text(yaml_document_t *document, const char *text)
{
    return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1,
                                    YAML_DOUBLE_QUOTED_SCALAR_STYLE);
}

static bool add_setting(yaml_document_t *document, const char *key, int value)
{
    int name = add_text(document, key);
    return name && value && yaml_document_append_mapping_pair(document, ROOT, name, value);
}

static bool drop_replaced_keys(yaml_document_t *document)
{
    yaml_node_t *root = yaml_document_get_root_node(document);
    if (!root || root->type != YAML_MAPPING_NODE)
        return false;
    yaml_node_pair_t *kept = root->data.mapping.pairs.start;
    for (const yaml_node_pair_t *pair = kept; pair < root->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = yaml_document_get_node(document, pair->key);
        if (key->type == YAML_SCALAR_NODE &&
            !words_contain(replaced_keys, (const char *)key->data.scalar.value))
            *kept++ = *pair;
    }
    root->data.mapping.pairs.top = kept;
    return true;
}

/* Returns 0 when a node cannot be made, as libyaml does. */
static int add_functions(yaml_document_t *document, const struct policy_names *functions)
{
    int list = yaml_document_add_sequence(document, NULL, YAML_ANY_SEQUENCE_STYLE);
    for (size_t i = 0; list && i <= functions->count; i++) {
        int name = add_text(document,
                            i < functions->count ? functions->items[i].name : "pg_catalog.setseed");
        if (!name || !yaml_document_append_sequence_item(document, list, name))
            return 0;
    }
    return list;
}

static int add_upstream(yaml_document_t *document, PGconn *database)
{
    AUTO_BUF struct buf conninfo = {0};
    PQconninfoOption *options = PQconninfo(database);
    for (const PQconninfoOption *option = options; option && option->keyword; option++) {
        if (!option->val || !option->val[0] || strcmp(option->keyword, "service") == 0)
            continue;
        buf_printf(&conninfo, "%s='", option->keyword);
        for (const char *c = option->val; *c; c++)
            buf_printf(&conninfo, "%s%c", *c == '\'' || *c == '\\' ? "\\" : "", *c);
        buf_add_text(&conninfo, "' ");
    }
    PQconninfoFree(options);
    return add_text(document, buf_text(&conninfo));
}

static bool load(const struct buf *text, yaml_document_t *document)
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return false;
    yaml_parser_set_input_string(&parser, (const unsigned char *)buf_text(text), text->length);
    bool loaded = yaml_parser_load(&parser, document);
    yaml_parser_delete(&parser);
    return loaded;
}

static int append(void *text, unsigned char *bytes, size_t length)
{
    buf_add(text, bytes, length);
    return true;
}

static bool dump(yaml_document_t *document, struct buf *text)
{
    yaml_emitter_t emitter;
    if (!yaml_emitter_initialize(&emitter))
        return false;
    yaml_emitter_set_output(&emitter, append, text);
    bool dumped = yaml_emitter_dump(&emitter, document) && yaml_emitter_close(&emitter) &&
                  yaml_emitter_flush(&emitter);
    yaml_emitter_delete(&emitter);
    return dumped;
}

bool world_config_write(const struct prove_options *user, const struct prove_options *world,
                        PGconn *database, struct error *error)
{
    AUTO_BUF struct buf original = {0};
    AUTO_BUF struct buf changed = {0};
    if (!file_read(user->config_path, MAX_CONFIG_BYTES, &original, error))
        return false;
    CLEANUP(yaml_document_delete) yaml_document_t document = {0};
    if (!load(&original, &document) || !drop_replaced_keys(&document) ||
        !add_setting(&document, "upstream", add_upstream(&document, database)) ||
        !add_setting(&document, "state_dir", add_text(&document, world->state_dir)) ||
        !add_setting(&document, "workers", add_text(&document, "1")) ||
        !add_setting(&document, "functions", add_functions(&document, &user->policy->functions)) ||
        !dump(&document, &changed))
        return error_set(error, "cannot carry over the policy of %s", user->config_path);
    return file_write(world->config_path, 0600, &changed, error);
}
