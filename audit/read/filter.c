#include "audit/read/filter.h"

#include <string.h>

#include "audit/json.h"

bool choice_has(const struct choice *choice, const char *text)
{
    for (size_t i = 0; i < choice->count; i++) {
        if (strcmp(choice->texts[i], text) == 0)
            return true;
    }
    return false;
}

static bool allows(const struct choice *choice, const struct record *record, const char *key)
{
    return !choice->count || choice_has(choice, record_text(record, key));
}

static bool allows_tables(const struct choice *choice, const json_t *tables)
{
    if (!choice->count)
        return true;
    for (size_t i = 0; i < json_array_size(tables); i++) {
        const char *name = json_string_value(json_array_get(tables, i));
        if (!name)
            continue;
        const char *dot = strchr(name, '.');
        if (choice_has(choice, name) || (dot && choice_has(choice, dot + 1)))
            return true;
    }
    return false;
}

static bool allows_time(const struct filter *filter, int64_t time_us)
{
    return time_us >= filter->since_us && (!filter->until_us || time_us < filter->until_us);
}

/* `start` is the member up to its value; NULL looks for the texts anywhere. */
static enum screening screen_choice(const struct choice *choice, const char *start,
                                    const char *line, size_t length)
{
    if (!choice->count)
        return SCREEN_PASSES;
    const char *member = start ? memmem(line, length, start, strlen(start)) : NULL;
    const char *value = member ? member + strlen(start) : line + length;
    size_t left = (size_t)(line + length - value);
    enum screening result = SCREEN_FAILS;
    for (size_t i = 0; i < choice->count; i++) {
        const char *text = choice->texts[i];
        size_t plain = json_plain_prefix(text, strlen(text));
        bool begins = plain < left && memcmp(value, text, plain) == 0;
        if (begins && !text[plain] && value[plain] == '"')
            return SCREEN_PASSES;
        if (begins || !plain || (!start && memmem(line, length, text, plain)))
            result = SCREEN_UNDECIDED;
    }
    return result;
}

enum screening filter_screen(const struct filter *filter, const char *line, size_t length,
                             int64_t time_us)
{
    const struct {
        const struct choice *choice;
        const char *start;
    } members[] = {
        {&filter->types, ",\"type\":\""},     {&filter->verdicts, ",\"verdict\":\""},
        {&filter->rules, ",\"rule\":\""},     {&filter->runs, ",\"run\":\""},
        {&filter->tokens, ",\"token\":\""},   {&filter->subjects, ",\"sub\":\""},
        {&filter->tenants, ",\"tenant\":\""}, {&filter->tables, NULL},
    };
    enum screening result = allows_time(filter, time_us) ? SCREEN_PASSES : SCREEN_FAILS;
    for (size_t i = 0; result != SCREEN_FAILS && i < COUNT_OF(members); i++) {
        enum screening one = screen_choice(members[i].choice, members[i].start, line, length);
        result = one == SCREEN_PASSES ? result : one;
    }
    return result;
}

bool filter_matches(const struct filter *filter, const struct record *record)
{
    return allows_time(filter, record->time_us) && allows(&filter->tenants, record, "tenant") &&
           allows(&filter->types, record, "type") && allows(&filter->verdicts, record, "verdict") &&
           allows(&filter->rules, record, "rule") && allows(&filter->runs, record, "run") &&
           allows(&filter->tokens, record, "token") && allows(&filter->subjects, record, "sub") &&
           allows_tables(&filter->tables, record_get(record, "tables"));
}
