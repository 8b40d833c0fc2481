/* What `rowfence check` found, and how it is printed. */
#pragma once

#include "common/arena.h"

enum severity {
    SEVERITY_ERROR,   /* rowfence will not start, or tenants are exposed now */
    SEVERITY_WARNING, /* unsafe in some cases, slow, or refusing what should work */
    SEVERITY_NOTE,    /* worth knowing; it does not change the exit status */
    SEVERITY_COUNT,
};

struct finding {
    enum severity severity;
    const char *rule;   /* a stable name */
    const char *object; /* `schema.table`, a role, a file or the like */
    const char *problem;
    const char *remedy;
    const char *server; /* NULL for the host and for the main upstream */
};

struct findings {
    struct arena arena;
    const char *const *skipped; /* each RULE, or RULE:OBJECT */
    size_t skipped_count;
    const char *server; /* given to findings as they are added */
    LIST_OF(struct finding) list;
    size_t counts[SEVERITY_COUNT];
};

void findings_free(struct findings *report);

bool findings_skips(const struct findings *report, const char *rule, const char *object);
/* Copies the texts. */
void findings_add(struct findings *report, enum severity severity, const char *rule,
                  const char *object, const char *problem, const char *remedy);

void findings_print(const struct findings *report);
void findings_print_json(const struct findings *report);
