/* A rules source as its planners see it. Every function is safe on any thread. */
#pragma once

#include <stdatomic.h>

#include "proxy/planner/planner.h"

/* One policy held against one snapshot. Only its two times ever change. */
struct rules {
    uint64_t generation;
    struct ruleset *ruleset;
    struct buf encoded; /* what a helper starts from */
    atomic_uint references;
    _Atomic int64_t current_until_us, code_current_until_us; /* see planner_current_until() */
};

enum check_depth {
    CHECK_CODE, /* functions, operators, casts, triggers, rules and views: this is quick */
    CHECK_ALL,
    CHECK_DEPTH_COUNT,
};

/* Checks are numbered as they start, and each one answers for all before it. */
struct checks {
    uint64_t passed[CHECK_DEPTH_COUNT];
    uint64_t unreachable; /* the last that found no server */
    struct error cause;   /* of that */
};

void rules_release(struct rules *rules);

/* Reads the schema once and does not follow it. Rules that do not fit are no failure. */
MUST_CHECK struct rules_source *
rules_source_read_once(const char *upstream, const struct policy *policy, struct error *error);

/* Returns the rules in force, for rules_release(), and the checks that they reflect. */
NEVER_NULL struct rules *rules_source_current(struct rules_source *source, struct checks *checks);
/* Asks for a check that starts after this call. Returns its number; 0 if none will. */
uint64_t rules_source_request_check(struct rules_source *source, enum check_depth depth);

/* The eventfd is signalled when the rules change, and when a requested check is done. */
void rules_source_subscribe(struct rules_source *source, int eventfd);
void rules_source_unsubscribe(struct rules_source *source, int eventfd);

/* The helper's executable. It is kept open, so that an upgrade cannot mix two releases. */
int rules_source_program(const struct rules_source *source);
