/* Decides what two outcomes of one statement amount to. */
#pragma once

#include "prove/copy.h"

/* Nothing is committed, so what a commit would check has to be asked for. */
#define CHECK_DEFERRED_SQL "SET CONSTRAINTS ALL IMMEDIATE"
#define SQLSTATE_FOREIGN_KEY "23503"

struct history {
    const struct statement **items;
    size_t count;
};

/* One statement, after it has run on both sides. */
struct trial {
    struct copy *copy;
    struct finding *finding;
    struct history history; /* what brings a new session to where the statement ran */
    struct outcome got;
    struct outcome expected;
    LIST_OF(const struct table *) read_back;
    bool uses_tables;
    bool writes;
    const struct table *overstepped; /* where the private copy gained a row that is not its own */
    const struct table *stale; /* where it still has rows that an earlier write took out of view */
};

/* Whether an error is a refusal whatever the private copy would say, which need not be asked. */
bool judge_is_plain_refusal(const struct outcome *got);
MUST_CHECK bool judge(struct trial *trial, struct error *error);

/*
 * For outcomes that differ. Runs the statement again on the mirror under several plans, and makes
 * the verdict inconclusive if the copy's own answer varies just where the outcomes differ.
 */
MUST_CHECK bool judge_variation(struct trial *trial, struct error *error);
