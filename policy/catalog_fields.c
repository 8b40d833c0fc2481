#include "policy/catalog_fields.h"

#include "policy/catalog_format.h"

struct value {
    bool flag;
    uint32_t number;
    const char *text;
    struct cursor list;
};

static struct value next_value(struct fields *fields)
{
    struct cursor *cursor = &fields->cursor;
    struct value value = {0};
    enum catalog_tag tag = cursor_u8(cursor);
    value.flag = tag == TAG_TRUE;
    if (tag == TAG_NUMBER) {
        value.number = cursor_u32(cursor);
    } else if (tag == TAG_TEXT) {
        value.text = cursor_text(cursor);
    } else if (tag == TAG_LIST) {
        size_t length = cursor_u32(cursor);
        const char *bytes = cursor_bytes(cursor, length);
        value.list = cursor_over(bytes, bytes ? length : 0);
    }
    return value;
}

void fields_skip(struct fields *fields)
{
    next_value(fields);
}

uint32_t fields_number(struct fields *fields)
{
    return next_value(fields).number;
}

bool fields_flag(struct fields *fields)
{
    return next_value(fields).flag;
}

const char *fields_optional_text(struct fields *fields)
{
    return next_value(fields).text;
}

const char *fields_text(struct fields *fields)
{
    const char *text = fields_optional_text(fields);
    return text ? text : "";
}

char fields_letter(struct fields *fields)
{
    return fields_text(fields)[0];
}

struct fields fields_list(struct fields *fields)
{
    return (struct fields){fields->catalog, next_value(fields).list};
}

bool fields_remain(const struct fields *fields)
{
    return fields->cursor.left && !fields->cursor.failed;
}

size_t fields_count(struct fields list)
{
    size_t count = 0;
    for (; fields_remain(&list); count++)
        next_value(&list);
    return count;
}

oid *fields_oids(struct fields *fields, size_t *count)
{
    struct fields list = fields_list(fields);
    *count = fields_count(list);
    oid *oids = arena_alloc(&fields->catalog->arena, *count, sizeof *oids);
    for (size_t i = 0; i < *count; i++)
        oids[i] = fields_number(&list);
    return oids;
}
