/*
 * Typed access to a YAML document. The first fault is kept, with file and line, and later calls go
 * on harmlessly, so a reader runs straight down. Every function takes NULL for an absent node and
 * then returns its fallback. A key that no reader asked for is reported as unknown.
 */
#pragma once

#include "common/arena.h"
#include "common/error.h"

struct config_node;

/* Reports the first fault or unknown key. */
MUST_CHECK bool config_finish(struct config_node *root, struct error *error);

/*
 * The message follows "FILE:LINE: KEY: ", and should name the fix. For a missing key, pass the
 * mapping that lacks it.
 */
PRINTF_LIKE(2, 3) void config_fail(struct config_node *node, const char *format, ...);
int config_line(const struct config_node *node);
bool config_is_mapping(const struct config_node *node);

struct config_node *config_get(struct config_node *mapping, const char *key);

/* The entries of a mapping whose keys the user chooses. */
size_t config_entry_count(struct config_node *mapping);
struct config_node *config_entry(struct config_node *mapping, size_t index, const char **key);

/* The items of a list. A single value counts as a list of one. */
size_t config_item_count(struct config_node *list);
struct config_node *config_item(struct config_node *list, size_t index);

const char *config_text(struct config_node *node, const char *fallback);
/* Absolute; a relative one starts at the file's folder. */
const char *config_path(struct config_node *node, const char *fallback);
/* The same for any text, such as a default. `node` is any node that is present. */
const char *config_resolve(struct config_node *node, const char *path);
bool config_flag(struct config_node *node, bool fallback);
int64_t config_integer(struct config_node *node, int64_t least, int64_t most, int64_t fallback);
/* `250ms`, `30s`, `5min`, `1h`, `400d`, or `0`. */
int64_t config_duration_ms(struct config_node *node, int64_t fallback);
/* `64KB`, `512MB`, `2GB` (powers of 1024), or plain bytes. */
int64_t config_size(struct config_node *node, int64_t fallback);
