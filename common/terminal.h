/* Showing other people's text without letting it command the terminal. */
#pragma once

#include <stdio.h>

#include "common/buf.h"

/* Whether the stream is a terminal, and neither NO_COLOR nor TERM=dumb forbids colour. */
bool terminal_has_color(FILE *stream);

/*
 * Appends the text with control characters, direction overrides and bytes that are not UTF-8
 * written as escapes. Tabs and line breaks stay.
 */
void terminal_add_text(struct buf *out, const char *text, size_t length);
