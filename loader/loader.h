/* Reads a server's catalog into rules, and keeps them current. Safe on any thread. */
#pragma once

#include <stdatomic.h>

#include "loader/rules.h"

/* One policy held against one snapshot. Only its two times ever change. */
struct rules {
    uint64_t generation; /* grows when the policy or the schema changes */
    struct ruleset *ruleset;
    struct buf encoded; /* what a helper starts from */
    atomic_uint references;
    /*
     * Until when, on the steady clock, they may be relied on without a check. It moves on with each
     * look at the schema, and into the past as soon as a change is seen. A write needs the second
     * too: ten times as long as the last quick check took, from its start, and 0.1 s at the most.
     */
    _Atomic int64_t current_until_us, code_current_until_us;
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

/* One for each upstream server, shared by all threads. A thread of its own follows the schema. */
struct catalog_loader;

/*
 * Blocks, and copies its arguments. Fails when the server cannot be read. One that `follows` the
 * schema also fails when a rule does not fit; any other reads it once.
 */
MUST_CHECK struct catalog_loader *catalog_loader_open(const char *upstream,
                                                      const struct policy *policy, bool follows,
                                                      struct error *error);
/* Blocks. On failure the old policy stays in force. */
MUST_CHECK bool catalog_loader_reload(struct catalog_loader *loader, const struct policy *policy,
                                      struct error *error);
/* Leaves the database alone until the next reload. */
void catalog_loader_suspend(struct catalog_loader *loader);
/* After its rewriter pools are freed. */
void catalog_loader_close(struct catalog_loader *loader);

/* Returns the rules in force, for rules_release(), and the checks that they reflect. */
NEVER_NULL struct rules *catalog_loader_current(struct catalog_loader *loader,
                                                struct checks *checks);
/* Asks for a check that starts after this call. Returns its number; 0 if none will. */
uint64_t catalog_loader_request_check(struct catalog_loader *loader, enum check_depth depth);

/* The eventfd is signalled when the rules change, and when a requested check is done. */
void catalog_loader_subscribe(struct catalog_loader *loader, int eventfd);
void catalog_loader_unsubscribe(struct catalog_loader *loader, int eventfd);
