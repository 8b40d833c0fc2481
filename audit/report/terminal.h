/* Text for a terminal. What came from a client can never act as a control sequence or a heading. */
#pragma once

#include "common/buf.h"

enum style {
    STYLE_PLAIN,
    STYLE_DIM,
    STYLE_BOLD,
    STYLE_RED,
    STYLE_YELLOW,
    STYLE_ADDED,
};

struct terminal {
    struct buf out;
    bool colour;
    struct buf scratch;
};

void terminal_free(struct terminal *terminal);
void terminal_style(struct terminal *terminal, enum style style);
/* For our own words. */
void terminal_label(struct terminal *terminal, enum style style, const char *text);

/* Spells out whatever is invisible. A newline becomes `newline`, or `\n` when that is NULL. */
void terminal_text(struct terminal *terminal, const char *text, size_t length, const char *newline);
/* On one line, and cut to `most` characters. */
void terminal_excerpt(struct terminal *terminal, const char *text, size_t most);
/* In quotes unless it is a single plain word. */
void terminal_name(struct terminal *terminal, const char *name, size_t length);

/* Such as "1.2 ms", right-aligned in `width`. */
void terminal_duration(struct terminal *terminal, int64_t microseconds, int width);
/* To the second, or to the millisecond. */
void terminal_time(struct terminal *terminal, int64_t wall_us, bool precise);
