#include "audit/timestamp.h"

#include <time.h>

#include "common/cursor.h"

const char *timestamp_format(struct timestamp *timestamp, int64_t wall_us)
{
    const int64_t latest_us = INT64_C(253402300800) * SECOND_US - 1; /* the year has four digits */
    wall_us = wall_us < 0 ? 0 : wall_us > latest_us ? latest_us : wall_us;
    time_t second = wall_us / SECOND_US;
    if (second != timestamp->second || !timestamp->text[0]) {
        struct tm parts;
        gmtime_r(&second, &parts);
        strftime(timestamp->text, sizeof timestamp->text, "%Y-%m-%dT%H:%M:%S.000000Z", &parts);
        timestamp->second = second;
    }
    int64_t fraction = wall_us % SECOND_US;
    for (char *digit = timestamp->text + TIMESTAMP_LENGTH - 2; *digit != '.'; digit--) {
        *digit = (char)('0' + fraction % 10);
        fraction /= 10;
    }
    return timestamp->text;
}

static bool take(struct cursor *cursor, char byte)
{
    return cursor->left && *cursor->next == byte && cursor_bytes(cursor, 1);
}

static bool at_digit(const struct cursor *cursor)
{
    return !cursor->failed && cursor->left && *cursor->next >= '0' && *cursor->next <= '9';
}

static int64_t read_number(struct cursor *cursor, int digits, int64_t least, int64_t most)
{
    int64_t number = 0;
    for (; digits && at_digit(cursor); digits--)
        number = number * 10 + (cursor_u8(cursor) - '0');
    if (!digits && number >= least && number <= most)
        return number;
    cursor->failed = true;
    return least;
}

/* timegm() takes a lock and reads the time zone, which is too slow for every record. */
static int64_t read_days(struct cursor *cursor)
{
    static const int before_month[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    int64_t year = read_number(cursor, 4, 1970, 9999);
    cursor->failed |= !take(cursor, '-');
    int64_t month = read_number(cursor, 2, 1, 12);
    cursor->failed |= !take(cursor, '-');
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    int length = before_month[month] - before_month[month - 1] + (leap && month == 2);
    int64_t day = read_number(cursor, 2, 1, length);
    int64_t earlier_leap_days = (year - 1969) / 4 - (year - 1901) / 100 + (year - 1601) / 400;
    return (year - 1970) * 365 + earlier_leap_days + before_month[month - 1] + (leap && month > 2) +
           day - 1;
}

static int64_t read_time_of_day(struct cursor *cursor)
{
    int64_t minutes = read_number(cursor, 2, 0, 23) * 60;
    cursor->failed |= !take(cursor, ':');
    minutes += read_number(cursor, 2, 0, 59);
    int64_t us = minutes * 60 * SECOND_US;
    if (!take(cursor, ':'))
        return us;
    us += read_number(cursor, 2, 0, 60) * SECOND_US;
    if (take(cursor, '.')) {
        for (int64_t unit = SECOND_US / 10; at_digit(cursor); unit /= 10)
            us += (cursor_u8(cursor) - '0') * unit;
    }
    return us;
}

static int64_t read_zone(struct cursor *cursor)
{
    int sign = take(cursor, '+') ? 1 : take(cursor, '-') ? -1 : 0;
    if (!sign) {
        take(cursor, 'Z');
        return 0;
    }
    int64_t minutes = read_number(cursor, 2, 0, 23) * 60;
    if (take(cursor, ':') || cursor->left)
        minutes += read_number(cursor, 2, 0, 59);
    return sign * minutes * 60 * SECOND_US;
}

bool timestamp_parse(const char *text, size_t length, int64_t *wall_us)
{
    struct cursor cursor = cursor_over(text, length);
    *wall_us = read_days(&cursor) * DAY_US;
    if (take(&cursor, 'T') || take(&cursor, ' ')) {
        *wall_us += read_time_of_day(&cursor);
        *wall_us -= read_zone(&cursor);
    }
    return cursor_done(&cursor);
}
