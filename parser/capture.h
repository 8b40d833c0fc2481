/*
 * libpg_query builds its result as protobuf-c structs, packs them into bytes and frees them, for
 * the caller to unpack. That round trip costs more than parsing does, and is quadratic in the
 * tree's depth. So the linker sends its two packing steps here, where the structs are copied as
 * they are.
 */
#pragma once

#include "common/arena.h"
#include "parser/tree.h"

/* Call these around pg_query_parse_protobuf() or pg_query_scan(). NULL when it made no result. */
void capture_start(struct arena *arena);
const Message *capture_finish(void);
