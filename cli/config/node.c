#include "cli/config/node.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/config/document.h"
#include "common/buf.h"
#include "common/spelling.h"
#include "common/units.h"

static void add_key_path(struct buf *out, const struct config_node *node)
{
    if (node->parent)
        add_key_path(out, node->parent);
    if (node->key)
        buf_printf(out, "%s%s", out->length ? "." : "", node->key);
}

void config_fail(struct config_node *node, const char *format, ...)
{
    if (!node || node->document->fault)
        return;
    AUTO_BUF struct buf message = {0};
    add_key_path(&message, node);
    if (message.length)
        buf_add_text(&message, ": ");
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&message, format, arguments);
    va_end(arguments);
    struct config_document *document = node->document;
    document->fault =
        arena_printf(document->arena, "%s:%d: %s", document->path, node->line, buf_text(&message));
}

static const char *probably_meant(const struct config_node *entry)
{
    return spelling_nearest(entry->key, entry->parent->known_keys.items,
                            entry->parent->known_keys.count);
}

static struct config_node *find_unknown_key(struct config_node *node)
{
    for (size_t i = 0; i < node->children.count; i++) {
        struct config_node *child = node->children.items[i];
        struct config_node *unknown =
            child->key && !child->asked_for ? child : find_unknown_key(child);
        if (unknown)
            return unknown;
    }
    return NULL;
}

static void fail_unknown_key(struct config_node *entry)
{
    const char *meant = probably_meant(entry);
    if (meant) {
        /* A misspelt key is the likely cause of any other fault, such as a missing key. */
        entry->document->fault = NULL;
        config_fail(entry, "unknown key; did you mean %s?", meant);
        return;
    }
    AUTO_BUF struct buf known = {0};
    for (size_t i = 0; i < entry->parent->known_keys.count; i++)
        buf_printf(&known, "%s%s", i ? ", " : "; the keys here are ",
                   entry->parent->known_keys.items[i]);
    config_fail(entry, "unknown key%s", known.length ? known.data : "; remove it");
}

static bool is_known_key(const struct config_node *mapping, const char *key)
{
    for (size_t i = 0; i < mapping->known_keys.count; i++)
        if (strcmp(mapping->known_keys.items[i], key) == 0)
            return true;
    return false;
}

bool config_finish(struct config_node *root, struct error *error)
{
    struct config_node *unknown = find_unknown_key(root);
    if (unknown)
        fail_unknown_key(unknown);
    return !root->document->fault || error_set(error, "%s", root->document->fault);
}

int config_line(const struct config_node *node)
{
    return node ? node->line : 0;
}

bool config_is_mapping(const struct config_node *node)
{
    return node && node->kind == NODE_MAPPING;
}

size_t config_entry_count(struct config_node *mapping)
{
    if (config_is_mapping(mapping))
        return mapping->children.count;
    if (mapping && mapping->kind != NODE_EMPTY)
        config_fail(mapping, "expected settings of the form {key: value}");
    return 0;
}

struct config_node *config_entry(struct config_node *mapping, size_t index, const char **key)
{
    *key = "";
    if (index >= config_entry_count(mapping))
        return NULL;
    struct config_node *entry = mapping->children.items[index];
    entry->asked_for = true;
    *key = entry->key;
    return entry;
}

struct config_node *config_get(struct config_node *mapping, const char *key)
{
    size_t count = config_entry_count(mapping);
    if (count == 0)
        return NULL;
    struct arena *arena = mapping->document->arena;
    if (!is_known_key(mapping, key))
        LIST_ADD(arena, mapping->known_keys, arena_strdup(arena, key));
    for (size_t i = 0; i < count; i++)
        if (strcmp(mapping->children.items[i]->key, key) == 0)
            return config_entry(mapping, i, &key);
    return NULL;
}

size_t config_item_count(struct config_node *list)
{
    if (!list || list->kind == NODE_EMPTY)
        return 0;
    return list->kind == NODE_LIST ? list->children.count : 1;
}

struct config_node *config_item(struct config_node *list, size_t index)
{
    if (index >= config_item_count(list))
        return NULL;
    return list->kind == NODE_LIST ? list->children.items[index] : list;
}

const char *config_text(struct config_node *node, const char *fallback)
{
    if (!node)
        return fallback;
    if (node->kind == NODE_TEXT)
        return node->text;
    if (node->kind == NODE_EMPTY)
        config_fail(node, "has no value; give it one, or remove it");
    else
        config_fail(node, "expected a single value; put it in quotes if it holds brackets, braces "
                          "or a colon");
    return fallback;
}

const char *config_resolve(struct config_node *node, const char *path)
{
    if (path[0] == '/')
        return path;
    return arena_printf(node->document->arena, "%s/%s", node->document->folder, path);
}

const char *config_path(struct config_node *node, const char *fallback)
{
    const char *text = config_text(node, NULL);
    if (!text)
        return fallback;
    if (text[0] == '\0')
        config_fail(node, "the path is empty; give one, or remove the key");
    if (text[0] == '~' && text[1] == '/')
        config_fail(node, "~ is not expanded; write the whole path");
    return config_resolve(node, text);
}

bool config_flag(struct config_node *node, bool fallback)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    const char *text = config_text(node, NULL);
    if (!text)
        return fallback;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(text, words[i]) == 0)
            return i % 2;
    config_fail(node, "expected true or false, not \"%s\"", text);
    return fallback;
}

int64_t config_integer(struct config_node *node, int64_t least, int64_t most, int64_t fallback)
{
    const char *text = config_text(node, NULL);
    if (!text)
        return fallback;
    char *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    if (end != text && !*end && errno == 0 && number >= least && number <= most)
        return number;
    config_fail(node, "expected a whole number from %" PRId64 " to %" PRId64 ", not \"%s\"", least,
                most, text);
    return fallback;
}

static int64_t read_quantity(struct config_node *node, bool (*read)(const char *, int64_t *),
                             const char *expected, int64_t fallback)
{
    const char *text = config_text(node, NULL);
    int64_t quantity;
    if (!text)
        return fallback;
    if (read(text, &quantity))
        return quantity;
    config_fail(node, "expected %s, not \"%s\"", expected, text);
    return fallback;
}

int64_t config_duration_ms(struct config_node *node, int64_t fallback)
{
    return read_quantity(node, units_duration_ms,
                         "a whole number with a unit, such as 250ms, 30s, 5min, 1h or 7d",
                         fallback);
}

int64_t config_size(struct config_node *node, int64_t fallback)
{
    return read_quantity(node, units_size, "a whole size such as 64KB, 512MB or 2GB", fallback);
}
