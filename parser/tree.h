/* The parse tree: libpg_query's messages, and ways to walk them. */
#pragma once

#include <pg_query/pg_query.pb-c.h>

#include "common/base.h"

typedef ProtobufCMessage Message;
typedef PgQuery__Node Node;

#define NODE(name) PG_QUERY__NODE__NODE_##name
/* `node` may be NULL. */
#define NODE_IS(node, name) ((node) && (node)->node_case == NODE(name))
#define MERGE_WHEN(name) PG_QUERY__MERGE_MATCH_KIND__MERGE_WHEN_##name
#define MESSAGE_IS(message, name) ((message)->descriptor == &pg_query__##name##__descriptor)

/* What a Node holds, or NULL for an empty one. Any other message is returned as it is. */
const Message *tree_unwrap(const Message *message);

/* Visits every message in every field, by the descriptors, so that no field can be forgotten. */
typedef void tree_visitor(const Message *child, void *context);
void tree_each_child(const Message *message, tree_visitor *visit, void *context);

/* The byte offset that a message carries, or -1. */
int32_t tree_location(const Message *message);

/* The text of a String node, or NULL for any other. */
const char *tree_string(const Node *node);
/* Whether it is `*`, `t.*` or `(x).*`. */
bool tree_is_star(const Node *node);

bool tree_cursor_is_held(const PgQuery__DeclareCursorStmt *declare);
