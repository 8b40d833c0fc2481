#include "audit/read/filter.h"

bool choice_has(const struct choice *choice, const char *text)
{
    for (size_t i = 0; i < choice->count; i++) {
        if (strcmp(choice->texts[i], text) == 0)
            return true;
    }
    return false;
}

static bool allows(const struct choice *choice, struct value value, struct buf *scratch)
{
    return !choice->count || choice_has(choice, value_text(value, scratch));
}

static bool allows_tables(const struct choice *choice, struct value tables, struct buf *scratch)
{
    if (!choice->count)
        return true;
    struct value table;
    for (struct cursor items = value_items(tables); value_next_item(&items, &table);) {
        const char *name = value_text(table, scratch);
        const char *dot = strchr(name, '.');
        if (choice_has(choice, name) || (dot && choice_has(choice, dot + 1)))
            return true;
    }
    return false;
}

bool filter_matches(const struct filter *filter, const struct record *record, struct buf *scratch)
{
    return record->time_us >= filter->since_us &&
           (!filter->until_us || record->time_us < filter->until_us) &&
           allows(&filter->tenants, record->tenant, scratch) &&
           allows(&filter->types, record->type, scratch) &&
           allows(&filter->verdicts, record->verdict, scratch) &&
           allows(&filter->rules, record->rule, scratch) &&
           allows(&filter->runs, record->run, scratch) &&
           allows(&filter->tokens, record->token, scratch) &&
           allows_tables(&filter->tables, record->tables, scratch);
}
