#include "common/units.h"

#include <strings.h>

struct unit {
    const char *name;
    int64_t factor;
};

static bool read_quantity(const char *text, const struct unit *units, size_t unit_count,
                          int64_t *result)
{
    const char *at = text;
    int64_t number = 0;
    for (; *at >= '0' && *at <= '9'; at++)
        if (__builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, *at - '0', &number))
            return false;
    if (at == text)
        return false;
    if (number == 0 && !*at) {
        *result = 0;
        return true;
    }
    if (at[0] == ' ' && at[1])
        at++;
    for (size_t i = 0; i < unit_count; i++)
        if (strcasecmp(at, units[i].name) == 0)
            return !__builtin_mul_overflow(number, units[i].factor, result);
    return false;
}

bool units_duration_ms(const char *text, int64_t *milliseconds)
{
    static const struct unit units[] = {
        {"ms", 1}, {"s", 1000}, {"m", 60000}, {"min", 60000}, {"h", 3600000}, {"d", 86400000},
    };
    /* Callers turn the result into microseconds and add it to a clock. */
    return read_quantity(text, units, COUNT_OF(units), milliseconds) &&
           *milliseconds <= INT64_MAX / 4000;
}

bool units_size(const char *text, int64_t *bytes)
{
    static const struct unit units[] = {
        {"", 1},           {"B", 1},           {"KB", 1LL << 10}, {"KiB", 1LL << 10},
        {"MB", 1LL << 20}, {"MiB", 1LL << 20}, {"GB", 1LL << 30}, {"GiB", 1LL << 30},
        {"TB", 1LL << 40}, {"TiB", 1LL << 40},
    };
    return read_quantity(text, units, COUNT_OF(units), bytes);
}
