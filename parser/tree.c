#include "parser/tree.h"

#include <ctype.h>
#include <string.h>

const Message *tree_unwrap(const Message *message)
{
    if (!MESSAGE_IS(message, node))
        return message;
    /* Every member of the union is a pointer to a message, so any of them will do. */
    const Node *node = (const Node *)message;
    return node->node_case == NODE(_NOT_SET) ? NULL : &node->alias->base;
}

static const void *member(const Message *message, size_t offset)
{
    return (const char *)message + offset;
}

void tree_each_child(const Message *message, tree_visitor *visit, void *context)
{
    if (MESSAGE_IS(message, node)) {
        if (tree_unwrap(message))
            visit(tree_unwrap(message), context);
        return;
    }
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        const void *slot = member(message, field->offset);
        const void *quantifier = member(message, field->quantifier_offset);
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            for (size_t n = 0; n < *(const size_t *)quantifier; n++)
                visit((*(Message *const *const *)slot)[n], context);
        } else if (!(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) ||
                   *(const uint32_t *)quantifier == field->id) {
            if (*(Message *const *)slot)
                visit(*(Message *const *)slot, context);
        }
    }
}

int32_t tree_location(const Message *message)
{
    /* It is the last field of most messages that have it. */
    for (unsigned i = message->descriptor->n_fields; i-- > 0;) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        if (field->type == PROTOBUF_C_TYPE_INT32 && strcmp(field->name, "location") == 0)
            return *(const int32_t *)member(message, field->offset);
    }
    return -1;
}

const char *tree_string(const Node *node)
{
    return NODE_IS(node, STRING) ? node->string->sval : NULL;
}

bool tree_is_star(const Node *node)
{
    if (NODE_IS(node, COLUMN_REF))
        node = node->column_ref->fields[node->column_ref->n_fields - 1];
    else if (NODE_IS(node, A_INDIRECTION))
        node = node->a_indirection->indirection[node->a_indirection->n_indirection - 1];
    return NODE_IS(node, A_STAR);
}

bool tree_cursor_is_held(const PgQuery__DeclareCursorStmt *declare)
{
    enum {
        CURSOR_OPT_HOLD = 0x20
    };
    return declare->options & CURSOR_OPT_HOLD;
}
