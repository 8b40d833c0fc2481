/* Reads a server's catalog into rules, and keeps them current. Safe on any thread. */
#pragma once

#include <stdatomic.h>

#include "loader/rules.h"

/* One policy held against one snapshot. Only its times ever change. */
struct rules {
    uint64_t generation;     /* grows when the policy or the schema changes */
    struct ruleset *ruleset; /* NULL until the server has first been read */
    struct buf encoded;      /* what a rewriter starts from */
    size_t policy_length;    /* in `encoded`, where the snapshot follows it */
    atomic_uint references;
    /*
     * Until when, on the steady clock, they may be relied on without a check. It moves on with each
     * look at the schema, and into the past as soon as a change is seen. A write needs the second
     * too: ten times as long as the last quick check took, from its start, and 0.1 s at the most.
     */
    _Atomic int64_t current_until_us, code_current_until_us;
    _Atomic int64_t code_check_due_us; /* soon enough for it to end before the second has passed */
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
    uint64_t failed;      /* the last full one that failed, for that or any other reason */
    struct error cause;   /* of that */
};

void rules_release(struct rules *rules);

/* One for each upstream server, shared by all threads. A thread of its own follows the schema. */
struct catalog_loader;

/*
 * Copies its arguments. One that `follows` the schema returns at once, and has no ruleset until a
 * check has passed. Any other reads the schema once, and fails when it cannot.
 */
MUST_CHECK struct catalog_loader *catalog_loader_open(const char *upstream,
                                                      const struct policy *policy, bool follows,
                                                      struct error *error);
/* Whether another policy fits the snapshot of these rules. It may ask the server, and wait. */
MUST_CHECK bool catalog_loader_admits(const struct catalog_loader *loader,
                                      const struct rules *rules, const struct policy *policy,
                                      struct error *error);
/* From now on, rules of any other policy are not current. The next check makes the new ones. */
void catalog_loader_set_policy(struct catalog_loader *loader, const struct policy *policy);
/* While it is suspended, it leaves the database alone. */
void catalog_loader_suspend(struct catalog_loader *loader, bool suspended);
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
