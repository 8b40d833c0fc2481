/* What evaluating an expression can do, and on whose rows. */
#pragma once

#include "verify/verifier.h"

struct scan;

/* A set, which is never changed. NULL is the empty one. */
struct scans {
    const struct scan *scan;
    const struct scans *next;
};

bool scans_have(const struct scans *set, const struct scan *scan);
const struct scans *scans_add(struct arena *arena, const struct scans *set,
                              const struct scan *scan);
const struct scans *scans_union(struct arena *arena, const struct scans *left,
                                const struct scans *right);
const struct scans *scans_except(struct arena *arena, const struct scans *left,
                                 const struct scans *right);

/* These pass from a part to the whole. */
enum {
    FAILS = 1 << 0,  /* it can raise an error, or has an effect */
    VARIES = 1 << 1, /* else the planner computes it, whatever rows there are */
    VOLATILE = 1 << 2,
    READS_ROWS = 1 << 3,
    SAMPLED = 1 << 4,   /* the planner may have statistics for it, taken from all tenants' rows */
    ESTIMATED = 1 << 5, /* as a condition, it would be tried on those */
    SKIPPABLE = 1 << 6, /* what fails can become an index's key; see index_keys.h */
    CONCEALED = 1 << 7, /* a join's column that holds a hidden or masked one, as it is stored */
    UNSTEADY = 1 << 8,  /* a second copy may give another value, or fail; see steadiness.h */
    NAMES_COLUMN = 1 << 9,   /* of its own query, or of one around it */
    EQUATES = 1 << 10,       /* it can tell the planner that two columns are equal */
    CARRIED = 1 << 11,       /* along those, what fails can become another column's key */
    UNORDERED_KEY = 1 << 12, /* as a condition, it can lead to a scan of an unordered index */
    REORDERED = 1 << 13, /* as a condition, its AND or OR may reach what it would skip as a value */
    DEAR = 1 << 14,      /* its cost can swallow the difference between two indexes' */
    VAST = 1 << 15,      /* its cost can overflow; see conditions.h */
    /* What only a condition that the planner can look into has. */
    AS_CONDITION = ESTIMATED | SKIPPABLE | EQUATES | CARRIED | REORDERED,
};

struct effects {
    unsigned traits;
    /* Each holds only scans that can meet hidden rows. */
    const struct scans *reads;
    const struct scans *carries; /* its value may come from their hidden rows */
    const struct scans *exposes; /* what fails may get a value from their hidden rows */
    const struct scans *guarded; /* nothing fails until their rows are known to be visible */
    unsigned cost;               /* in calls, at least, if the planner keeps what fails */
    unsigned magnitude;          /* of its dearest subquery; see conditions.h */
    unsigned depth;              /* of its deepest one, likewise */
    const struct scan *table;    /* one of the tables whose columns it reads, or NULL */

    /* These describe the whole alone. */
    oid type;
    uint32_t digits;             /* at most, of a number; 0 if not known */
    const struct column *column; /* of `table`, when it is just that */
    bool is_opaque;              /* the planner cannot make a constant of it */
    bool is_sealed;              /* it takes it to be no column, and like no other expression */
    bool is_short;               /* a text far below the limit of 1 GB */
    bool is_indexed;             /* an expression that one of `table`'s indexes holds */
    bool fails_steadily;         /* of a subquery or CASE: if one copy fails, so does each */
};

void effects_add(struct arena *arena, struct effects *whole, const struct effects *part);
/* The whole can fail, on any value that it was given. */
void effects_fail(struct arena *arena, struct effects *whole);
/* The value as it is seen once it has been computed, from visible rows alone. */
struct effects effects_computed(const struct effects *value);
/* One value that is either of two, as in CASE or UNION. Starts from a zeroed one. */
void effects_add_branch(struct arena *arena, struct effects *whole, const struct effects *branch);
