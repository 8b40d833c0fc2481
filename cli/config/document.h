/* A YAML file as a tree, which node.h reads. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

struct config_document {
    struct arena *arena;
    const char *path;   /* as the user gave it */
    const char *folder; /* absolute */
    const char *fault;  /* the first one, or NULL */
};

enum node_kind {
    NODE_EMPTY, /* nothing after the colon, `~` or `null` */
    NODE_TEXT,
    NODE_LIST,
    NODE_MAPPING,
};

struct config_node {
    struct config_document *document;
    struct config_node *parent;
    enum node_kind kind;
    int line;
    const char *key; /* NULL for the root and for a list's items */
    const char *text;
    LIST_OF(struct config_node *) children;
    bool asked_for;
    LIST_OF(const char *) known_keys; /* those that readers looked up in this mapping */
};

/* Returns the root mapping. Nodes and their texts live in the arena. */
MUST_CHECK struct config_node *config_parse(struct arena *arena, const char *path,
                                            struct error *error);
