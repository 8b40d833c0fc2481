/* UTF-8, as strictly as PostgreSQL reads it: no overlong forms, no surrogates. */
#pragma once

#include "common/base.h"

/* Returns the length of the character at the start of `text`, or 0 when it is malformed. */
size_t utf8_decode(const char *text, size_t length, uint32_t *code_point);
/* How many bytes at the start are well formed; `length` when all are. */
size_t utf8_valid_prefix(const char *text, size_t length);
size_t utf8_count(const char *text, size_t length);
/* Where the character with this index starts; `length` when there are fewer. */
size_t utf8_offset(const char *text, size_t length, size_t index);
