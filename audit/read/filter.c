#include "audit/read/filter.h"

#include <string.h>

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

bool filter_matches(const struct filter *filter, const struct record *record)
{
    return record->time_us >= filter->since_us &&
           (!filter->until_us || record->time_us < filter->until_us) &&
           allows(&filter->tenants, record, "tenant") && allows(&filter->types, record, "type") &&
           allows(&filter->verdicts, record, "verdict") && allows(&filter->rules, record, "rule") &&
           allows(&filter->runs, record, "run") && allows(&filter->tokens, record, "token") &&
           allows(&filter->subjects, record, "sub") &&
           allows_tables(&filter->tables, record_get(record, "tables"));
}
