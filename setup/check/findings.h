/* What `rowfence check` found. */
#pragma once

#include "common/arena.h"

enum severity {
    SEVERITY_ERROR,   /* rowfence will not start, or tenants are exposed now */
    SEVERITY_WARNING, /* unsafe in some cases, slow, or refusing what should work */
    SEVERITY_NOTE,    /* worth knowing; it does not change the exit status */
    SEVERITY_COUNT,
};

/* It has at least one part. Where it has both `sql` and `entry`, either cures the finding. */
struct remedy {
    const char *advice;
    const char *sql;   /* whole statements, for the tables' owner */
    const char *entry; /* of `tables`, in place of the one that is there */
};

struct finding {
    enum severity severity;
    const char *rule;   /* a stable name; see rules.c */
    const char *object; /* `schema.table`, a role, a file or the like */
    const char *problem;
    struct remedy remedy;
    const char *server; /* NULL for the host and for the main upstream */
};

struct findings {
    struct arena arena;
    const char *const *skipped; /* each RULE, or RULE:OBJECT */
    size_t skipped_count;
    const char *only_rule; /* or NULL for all */
    const char *server;    /* given to findings as they are added */
    LIST_OF(struct finding) list;
    size_t counts[SEVERITY_COUNT];
};

void findings_free(struct findings *report);

bool findings_skips(const struct findings *report, const char *rule, const char *object);
/* Copies the texts. */
void findings_add(struct findings *report, enum severity severity, const char *rule,
                  const char *object, const char *problem, struct remedy remedy);

static inline struct remedy advise(const char *advice)
{
    return (struct remedy){.advice = advice};
}
