#include "parser/capture.h"

#include <assert.h>
#include <string.h>

static _Thread_local struct arena *destination;
static _Thread_local const Message *captured;

void capture_start(struct arena *arena)
{
    destination = arena;
    captured = NULL;
}

const Message *capture_finish(void)
{
    destination = NULL;
    return captured;
}

static void *duplicate(const void *bytes, size_t size)
{
    return memcpy(arena_alloc(destination, 1, size), bytes, size);
}

static Message *copy_message(const Message *original);

static void copy_field(Message *message, const ProtobufCFieldDescriptor *field)
{
    void *slot = (char *)message + field->offset;
    const void *quantifier = (const char *)message + field->quantifier_offset;
    if ((field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) && *(const uint32_t *)quantifier != field->id)
        return;

    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        /* Only planned statements have lists of numbers, and the parser makes none of those. */
        size_t count = *(const size_t *)quantifier;
        assert(!count || field->type == PROTOBUF_C_TYPE_MESSAGE);
        Message *const *items = *(Message ***)slot;
        Message **copies = count ? arena_alloc(destination, count, sizeof *copies) : NULL;
        for (size_t i = 0; i < count; i++)
            copies[i] = copy_message(items[i]);
        *(Message ***)slot = copies;
    } else if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        *(Message **)slot = copy_message(*(Message **)slot);
    } else if (field->type == PROTOBUF_C_TYPE_STRING) {
        const char *text = *(const char **)slot;
        *(const char **)slot = text && *text ? arena_strdup(destination, text) : "";
    }
}

static Message *copy_message(const Message *original)
{
    if (!original)
        return NULL;
    Message *copy = duplicate(original, original->descriptor->sizeof_message);
    /* A Node has one field for each kind of node, all in one union. */
    if (MESSAGE_IS(copy, node)) {
        ((Node *)copy)->alias = (PgQuery__Alias *)copy_message(tree_unwrap(original));
        return copy;
    }
    for (unsigned i = 0; i < copy->descriptor->n_fields; i++)
        copy_field(copy, &copy->descriptor->fields[i]);
    return copy;
}

/* The names are the ones that the linker's --wrap looks for. */
#define WRAPS(function) __asm__("__wrap_" #function)
size_t measure_tree(const Message *tree) WRAPS(pg_query__parse_result__get_packed_size);
size_t measure_tokens(const Message *tokens) WRAPS(pg_query__scan_result__get_packed_size);
size_t pack_tree(const Message *tree, const uint8_t *out) WRAPS(pg_query__parse_result__pack);
size_t pack_tokens(const Message *tokens, const uint8_t *out) WRAPS(pg_query__scan_result__pack);

size_t measure_tree(const Message *tree)
{
    captured = copy_message(tree);
    return 0;
}

size_t measure_tokens(const Message *tokens)
{
    return measure_tree(tokens);
}

size_t pack_tree(const Message *tree, const uint8_t *out)
{
    (void)tree;
    (void)out;
    return 0;
}

size_t pack_tokens(const Message *tokens, const uint8_t *out)
{
    return pack_tree(tokens, out);
}
