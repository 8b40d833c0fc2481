#include "runner/options.h"

#include <stdlib.h>
#include <string.h>

#include "common/units.h"

const struct limit_rule limit_rules[LIMIT_COUNT] = {
    [LIMIT_MEMORY] = {"memory", "memory", LIMIT_IN_BYTES, "512MB", "4MB", "65536GB",
                      "memory, temporary files included"},
    [LIMIT_CPUS] = {"cpus", "cpus", LIMIT_IN_CORES, "1", "0.01", "4096",
                    "processor time, in cores"},
    [LIMIT_TASKS] = {"tasks", "tasks", LIMIT_IN_NUMBERS, "64", "1", "1000000",
                     "processes and threads"},
    [LIMIT_TIMEOUT] = {"timeout", "timeout", LIMIT_IN_TIME, "30s", "1ms", "365d", "wall time"},
    [LIMIT_DISK] = {"disk", "disk", LIMIT_IN_BYTES, "100MB", "4KB", "65536GB", "space for files"},
    [LIMIT_FILES] = {"files", "files", LIMIT_IN_NUMBERS, "10000", "1", "100000000",
                     "files and folders"},
    [LIMIT_OPEN_FILES] = {"open_files", "open-files", LIMIT_IN_NUMBERS, "1000", "8", "1000000",
                          "open files, for each process"},
    [LIMIT_OUTPUT] = {"output", "output", LIMIT_IN_BYTES, "64MB", "1", "65536GB",
                      "standard output and error together"},
};

static bool read_decimal(const char *text, const char *characters, int scale, int64_t *value)
{
    size_t length = strlen(text);
    if (length == 0 || length > 12 || strspn(text, characters) != length)
        return false;
    char *end;
    *value = (int64_t)(strtod(text, &end) * scale * (1 + 1e-13));
    return *end == '\0';
}

static bool read_in(enum limit_unit unit, const char *text, int64_t *value)
{
    switch (unit) {
    case LIMIT_IN_BYTES:
        return units_size(text, value);
    case LIMIT_IN_TIME:
        return units_duration_ms(text, value);
    case LIMIT_IN_CORES:
        return read_decimal(text, "0123456789.", 1000, value);
    case LIMIT_IN_NUMBERS:
        return read_decimal(text, "0123456789", 1, value);
    }
    return false;
}

bool limit_read(enum limit limit, const char *text, int64_t *value, struct error *error)
{
    const struct limit_rule *rule = &limit_rules[limit];
    int64_t least;
    int64_t most;
    if (read_in(rule->unit, text, value) && read_in(rule->unit, rule->least, &least) &&
        read_in(rule->unit, rule->most, &most) && *value >= least && *value <= most)
        return true;
    return error_set(error, "expected a value from %s to %s, such as %s, not \"%s\"", rule->least,
                     rule->most, rule->fallback, text);
}

struct share share_read(struct arena *arena, const char *text, bool writable)
{
    const char *target = strstr(text, ":/");
    if (!target)
        return (struct share){text, text, writable};
    return (struct share){arena_copy(arena, text, (size_t)(target - text)), target + 1, writable};
}
