/* Which records to read. */
#pragma once

#include "audit/read/record.h"

/* A record must match one of the texts, unless there are none. */
struct choice {
    const char *const *texts;
    size_t count;
};

bool choice_has(const struct choice *choice, const char *text);

struct filter {
    struct choice tenants;
    struct choice types;
    struct choice verdicts;
    struct choice rules;
    struct choice tables; /* with or without their schema */
    struct choice runs;
    struct choice tokens;
    struct choice subjects;
    int64_t since_us;
    int64_t until_us; /* not included; 0 for no end */
};

/*
 * Judges a line as the writer spells it, without parsing it. Within a string a quote has a
 * backslash before it, so `,"rule":"` can only start a member.
 */
enum screening {
    SCREEN_FAILS,
    SCREEN_PASSES,
    SCREEN_UNDECIDED,
};
enum screening filter_screen(const struct filter *filter, const char *line, size_t length,
                             int64_t time_us);
bool filter_matches(const struct filter *filter, const struct record *record);
