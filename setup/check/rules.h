/* Each kind of finding, and how much it matters. */
#pragma once

enum impact {
    IMPACT_LEAKS,
    IMPACT_FAILS,
    IMPACT_SLOWS,
    IMPACT_COUNT,
};

struct check_rule {
    const char *name;
    enum impact impact;
    const char *headline;
};

/* NULL when there is none. They lie in one array, in the order in which they are reported. */
const struct check_rule *check_rule_find(const char *name);
