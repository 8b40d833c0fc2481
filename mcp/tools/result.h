/* What a tool gives back. */
#pragma once

#include "common/buf.h"

struct tool_result {
    struct buf text;       /* for the model; when it is empty, `structured` stands in */
    struct buf structured; /* a JSON object, or empty */
    bool is_error;
};

static inline void tool_result_free(struct tool_result *result)
{
    buf_free(&result->text);
    buf_free(&result->structured);
}
#define AUTO_TOOL_RESULT CLEANUP(tool_result_free)

/* Adds to the text, and returns false. */
static inline PRINTF_LIKE(2, 3) bool tool_fail(struct tool_result *result, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&result->text, format, arguments);
    va_end(arguments);
    return false;
}
