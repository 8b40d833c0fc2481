/* Reads a YAML file into nodes. */
#include "cli/config/document.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <yaml.h>

#include "common/file.h"
#include "common/map.h"

enum {
    MAX_FILE_BYTES = 16 * 1024 * 1024,
    MAX_DEPTH = 32,
    MAX_NODES = 1000000, /* aliases multiply them */
};

struct loader {
    struct config_document *document;
    struct buf source;
    yaml_parser_t parser;
    yaml_event_t event; /* the current one */
    struct map anchors;
    size_t node_count;
    struct error *error;
};

static int current_line(const struct loader *loader)
{
    return (int)loader->event.start_mark.line + 1;
}

static bool fail_here(struct loader *loader, const char *message)
{
    return error_set(loader->error, "%s:%d: %s", loader->document->path, current_line(loader),
                     message);
}

static size_t line_of_offset(const struct buf *source, size_t offset)
{
    size_t line = 1;
    for (size_t at = 0; at < offset && at < source->length; at++)
        line += source->data[at] == '\n';
    return line;
}

static bool line_is_indented_with_tab(const struct buf *source, size_t line)
{
    const char *at = buf_text(source);
    for (; line > 1 && strchr(at, '\n'); line--)
        at = strchr(at, '\n') + 1;
    return at[strspn(at, " ")] == '\t';
}

static bool fail_syntax(struct loader *loader)
{
    const yaml_parser_t *parser = &loader->parser;
    const char *path = loader->document->path;
    if (parser->error == YAML_READER_ERROR)
        return error_set(loader->error, "%s:%zu: %s; save the file as plain text in UTF-8", path,
                         line_of_offset(&loader->source, parser->problem_offset), parser->problem);

    size_t line = parser->problem_mark.line + 1;
    if (line_is_indented_with_tab(&loader->source, line))
        return error_set(loader->error, "%s:%zu: YAML allows no tab here; indent with spaces", path,
                         line);
    const char *began = parser->context
                            ? arena_printf(loader->document->arena, " %s from line %zu",
                                           parser->context, parser->context_mark.line + 1)
                            : "";
    return error_set(loader->error,
                     "%s:%zu: %s%s; check the indentation, and put a value that holds "
                     "punctuation in quotes",
                     path, line, parser->problem ? parser->problem : "bad YAML", began);
}

/* Pasted from a web page it looks like a space, but YAML takes it as part of a name. */
static bool check_spaces(const struct loader *loader)
{
    static const char no_break_space[] = "\xC2\xA0";
    const char *text = buf_text(&loader->source);
    for (const char *at = text; (at = strstr(at, no_break_space)); at++) {
        const char *before = at;
        while (before > text && before[-1] == ' ')
            before--;
        if (before == text || strchr(":-,\n", before[-1]))
            return error_set(
                loader->error, "%s:%zu: a no-break space; type a plain space in its place",
                loader->document->path, line_of_offset(&loader->source, (size_t)(at - text)));
    }
    return true;
}

static bool advance(struct loader *loader)
{
    yaml_event_delete(&loader->event);
    return yaml_parser_parse(&loader->parser, &loader->event) || fail_syntax(loader);
}

static struct config_node *add_node(struct loader *loader, struct config_node *parent, int depth)
{
    if (depth > MAX_DEPTH || ++loader->node_count > MAX_NODES) {
        fail_here(loader, "the settings are nested too deeply, or there are too many");
        return NULL;
    }
    struct arena *arena = loader->document->arena;
    struct config_node *node = ARENA_NEW(arena, struct config_node);
    node->document = loader->document;
    node->parent = parent;
    node->line = current_line(loader);
    if (parent)
        LIST_ADD(arena, parent->children, node);
    return node;
}

/* An alias gets a copy, because what counts as an unknown key depends on where it stands. */
static bool copy_node(struct loader *loader, const struct config_node *from, struct config_node *to,
                      int depth)
{
    to->kind = from->kind;
    to->text = from->text;
    for (size_t i = 0; i < from->children.count; i++) {
        struct config_node *child = add_node(loader, to, depth + 1);
        if (!child || !copy_node(loader, from->children.items[i], child, depth + 1))
            return false;
        child->key = from->children.items[i]->key;
    }
    return true;
}

static bool load_alias(struct loader *loader, struct config_node *node, int depth)
{
    const struct config_node *anchor =
        map_get_text(&loader->anchors, (const char *)loader->event.data.alias.anchor);
    if (!anchor)
        return fail_here(loader, "this alias names no earlier anchor; put a value that starts "
                                 "with * in quotes");
    return copy_node(loader, anchor, node, depth);
}

static const char *scalar_text(struct loader *loader)
{
    const char *value = (const char *)loader->event.data.scalar.value;
    if (strlen(value) == loader->event.data.scalar.length)
        return arena_strdup(loader->document->arena, value);
    fail_here(loader, "a NUL character cannot be used; remove it");
    return NULL;
}

static bool load_scalar(struct loader *loader, struct config_node *node)
{
    static const char *const nothing[] = {"", "~", "null", "Null", "NULL"};
    if (loader->event.data.scalar.tag && !loader->event.data.scalar.plain_implicit &&
        strncmp((const char *)loader->event.data.scalar.tag, "tag:yaml.org,", 13) != 0)
        return fail_here(loader,
                         "tags are not supported; put a value that starts with ! in quotes");
    node->kind = NODE_TEXT;
    node->text = scalar_text(loader);
    if (!node->text)
        return false;
    for (size_t i = 0; i < COUNT_OF(nothing); i++)
        if (loader->event.data.scalar.plain_implicit && strcmp(node->text, nothing[i]) == 0)
            node->kind = NODE_EMPTY;
    return true;
}

static bool load_value(struct loader *loader, struct config_node *node, int depth);

static bool load_list(struct loader *loader, struct config_node *list, int depth)
{
    list->kind = NODE_LIST;
    while (advance(loader)) {
        if (loader->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        struct config_node *item = add_node(loader, list, depth + 1);
        if (!item || !load_value(loader, item, depth + 1))
            return false;
    }
    return false;
}

static bool load_entry(struct loader *loader, struct config_node *mapping, struct map *seen,
                       int depth)
{
    if (loader->event.type != YAML_SCALAR_EVENT)
        return fail_here(loader, "a key must be plain text; put a value with braces in quotes");
    struct config_node *entry = add_node(loader, mapping, depth);
    if (!entry)
        return false;
    entry->key = scalar_text(loader);
    if (!entry->key)
        return false;
    if (loader->event.data.scalar.plain_implicit && strcmp(entry->key, "<<") == 0)
        return fail_here(loader, "merge keys (<<) are not supported; write the settings out");
    const struct config_node *earlier = map_put_text(seen, entry->key, entry);
    if (earlier)
        return fail_here(loader, arena_printf(loader->document->arena,
                                              "%s is already set on line %d; keep one of the two",
                                              entry->key, earlier->line));
    return advance(loader) && load_value(loader, entry, depth);
}

static bool load_mapping(struct loader *loader, struct config_node *mapping, int depth)
{
    mapping->kind = NODE_MAPPING;
    struct map seen = {0};
    bool ok = advance(loader);
    while (ok && loader->event.type != YAML_MAPPING_END_EVENT)
        ok = load_entry(loader, mapping, &seen, depth + 1) && advance(loader);
    map_free(&seen, NULL);
    return ok;
}

/* Starts at the value's first event, and stops at its last. */
static bool load_value(struct loader *loader, struct config_node *node, int depth)
{
    const yaml_event_t *event = &loader->event;
    if (event->type == YAML_ALIAS_EVENT)
        return load_alias(loader, node, depth);

    bool is_scalar = event->type == YAML_SCALAR_EVENT;
    bool is_list = event->type == YAML_SEQUENCE_START_EVENT;
    const yaml_char_t *name = is_scalar ? event->data.scalar.anchor
                              : is_list ? event->data.sequence_start.anchor
                                        : event->data.mapping_start.anchor;
    AUTO_FREE char *anchor = name ? xstrdup((const char *)name) : NULL;
    bool ok = is_scalar ? load_scalar(loader, node)
              : is_list ? load_list(loader, node, depth)
                        : load_mapping(loader, node, depth);
    /* Known only once complete, so that a value cannot contain itself. */
    if (ok && anchor)
        map_put_text(&loader->anchors, anchor, node);
    return ok;
}

static struct config_node *load_stream(struct loader *loader)
{
    struct config_node *root = NULL;
    while (advance(loader)) {
        if (loader->event.type == YAML_STREAM_END_EVENT) {
            if (!root)
                error_set(loader->error, "%s:1: there are no settings; `rowfence init` drafts them",
                          loader->document->path);
            return root;
        }
        if (loader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        struct config_node *node = advance(loader) ? add_node(loader, NULL, 0) : NULL;
        if (!node || !load_value(loader, node, 0))
            return NULL;
        if (node->kind == NODE_EMPTY)
            continue;
        if (root || node->kind != NODE_MAPPING) {
            error_set(loader->error, "%s:%d: %s", loader->document->path, node->line,
                      root ? "a second document starts here; remove the --- before it"
                           : "expected settings of the form `key: value`");
            return NULL;
        }
        root = node;
    }
    return NULL;
}

/* Links are not followed: a mounted file often links into a folder that is later replaced. */
static const char *folder_of(struct arena *arena, const char *path, struct error *error)
{
    const char *slash = strrchr(path, '/');
    const char *folder = arena_copy(arena, path, slash ? (size_t)(slash - path) : 0);
    if (path[0] == '/')
        return folder;
    AUTO_FREE char *current = getcwd(NULL, 0);
    if (!current) {
        error_errno(error, "cannot find the current folder");
        return NULL;
    }
    if (!slash || strcmp(folder, ".") == 0)
        return arena_strdup(arena, current);
    return arena_printf(arena, "%s/%s", current, folder);
}

struct config_node *config_parse(struct arena *arena, const char *path, struct error *error)
{
    struct loader loader = {.document = ARENA_NEW(arena, struct config_document), .error = error};
    *loader.document = (struct config_document){
        .arena = arena, .path = arena_strdup(arena, path), .folder = folder_of(arena, path, error)};

    struct config_node *root = NULL;
    if (loader.document->folder && file_read(path, MAX_FILE_BYTES, &loader.source, error) &&
        check_spaces(&loader)) {
        if (!yaml_parser_initialize(&loader.parser))
            abort();
        yaml_parser_set_input_string(&loader.parser, (const uint8_t *)buf_text(&loader.source),
                                     loader.source.length);
        root = load_stream(&loader);
        yaml_event_delete(&loader.event);
        yaml_parser_delete(&loader.parser);
    }
    map_free(&loader.anchors, NULL);
    buf_free(&loader.source);
    return root;
}
