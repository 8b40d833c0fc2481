/* Why something failed, in words for the person who has to fix it. */
#pragma once

#include "common/base.h"

struct error {
    char message[1024];
};

/* Both return false, so that a failing function can end with `return error_set(...)`. */
PRINTF_LIKE(2, 3) bool error_set(struct error *error, const char *format, ...);
/* Appends ": " and the text of errno. */
PRINTF_LIKE(2, 3) bool error_errno(struct error *error, const char *format, ...);
