/* What the targets share. Besides a sanitizer's report, a finding is a failed assert(). */
#pragma once

#include <assert.h>

#include "common/buf.h"
#include "common/cursor.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The folder that scripts/fuzz made for this process, which it removes afterwards. */
NEVER_NULL const char *fuzz_scratch_folder(void);

bool fuzz_same_bytes(const struct buf *left, const struct buf *right);
/* Printable ASCII and spaces only. */
bool fuzz_is_plain(const char *text, size_t length);
/* Takes a 16-bit length and then that many bytes, or as many as are left. */
struct cursor fuzz_take_chunk(struct cursor *input);
