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

struct screen {
    struct buf out;
    bool colour;
    struct buf scratch;
};

void screen_free(struct screen *screen);
void screen_style(struct screen *screen, enum style style);
/* For our own words. */
void screen_label(struct screen *screen, enum style style, const char *text);

/* Spells out whatever is invisible. A newline becomes `newline`, or `\n` when that is NULL. */
void screen_text(struct screen *screen, const char *text, size_t length, const char *newline);
/* On one line, and cut to `most` characters. */
void screen_excerpt(struct screen *screen, const char *text, size_t most);
/* In quotes unless it is a single plain word. */
void screen_name(struct screen *screen, const char *name, size_t length);

/* Such as "1.2 ms", right-aligned in `width`. */
void screen_duration(struct screen *screen, int64_t microseconds, int width);
/* To the second, or to the millisecond. */
void screen_time(struct screen *screen, int64_t wall_us, bool precise);
