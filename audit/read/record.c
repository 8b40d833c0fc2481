#include "audit/read/record.h"

#include <string.h>

#include "audit/json.h"
#include "audit/timestamp.h"

/* JSON allows some that a terminal acts on. The writer escapes them all. */
static bool has_control_character(const uint8_t *line, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (line[i] < ' ' || line[i] == 0x7f || (i && line[i - 1] == 0xc2 && line[i] < 0xa0))
            return true;
    }
    return false;
}

bool record_parse(const char *line, size_t length, struct record *record)
{
    record_free(record);
    if (has_control_character((const uint8_t *)line, length))
        return false;
    /* A refused statement, or a parameter, can hold a NUL. */
    *record =
        (struct record){line, length, .members = json_loadb(line, length, JSON_ALLOW_NUL, NULL)};
    record->version = record_count(record, "v");
    const json_t *time = record_get(record, "time");
    return record->version && json_is_string(record_get(record, "type")) && json_is_string(time) &&
           timestamp_parse(json_string_value(time), json_string_length(time), &record->time_us);
}

void record_free(struct record *record)
{
    json_decref(record->members);
    *record = (struct record){0};
}

json_t *record_get(const struct record *record, const char *key)
{
    return json_object_get(record->members, key);
}

const char *record_text(const struct record *record, const char *key)
{
    const char *text = json_string_value(record_get(record, key));
    return text ? text : "";
}

bool record_is(const struct record *record, const char *key, const char *word)
{
    return strcmp(record_text(record, key), word) == 0;
}

int64_t record_count(const struct record *record, const char *key)
{
    int64_t count = json_integer_value(record_get(record, key));
    return count > 0 ? count : 0;
}

void record_add_value(struct buf *out, const json_t *value)
{
    if (json_is_string(value)) {
        json_add_string(out, json_string_value(value), json_string_length(value));
    } else if (json_is_array(value)) {
        buf_add_byte(out, '[');
        for (size_t i = 0; i < json_array_size(value); i++) {
            json_next_item(out);
            record_add_value(out, json_array_get(value, i));
        }
        buf_add_byte(out, ']');
    } else {
        AUTO_FREE char *text =
            json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
        buf_add_text(out, text ? text : "null");
    }
}
