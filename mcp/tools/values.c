#include "mcp/tools/values.h"

#include <ctype.h>
#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "audit/json.h"

/* Many clients read every JSON number as a double. */
#define MAX_SAFE_INTEGER ((1LL << 53) - 1)

enum form {
    AS_TEXT,
    AS_BOOLEAN,
    AS_INTEGER,
    AS_FLOAT,
    AS_JSON_TEXT, /* read as text, since its numbers can have any length */
};

struct type {
    Oid oid;
    Oid array_oid;
    const char *name;
    enum form form;
};

/* Naming other types would take a second statement for each call. */
static const struct type types[] = {
    {16, 1000, "boolean", AS_BOOLEAN},
    {17, 1001, "bytea", AS_TEXT},
    {19, 1003, "name", AS_TEXT},
    {20, 1016, "bigint", AS_INTEGER},
    {21, 1005, "smallint", AS_INTEGER},
    {23, 1007, "integer", AS_INTEGER},
    {25, 1009, "text", AS_TEXT},
    {26, 1028, "oid", AS_INTEGER},
    {114, 199, "json", AS_JSON_TEXT},
    {700, 1021, "real", AS_FLOAT},
    {701, 1022, "double precision", AS_FLOAT},
    {790, 791, "money", AS_TEXT},
    {869, 1041, "inet", AS_TEXT},
    {1042, 1014, "character", AS_TEXT},
    {1043, 1015, "varchar", AS_TEXT},
    {1082, 1182, "date", AS_TEXT},
    {1083, 1183, "time", AS_TEXT},
    {1114, 1115, "timestamp", AS_TEXT},
    {1184, 1185, "timestamptz", AS_TEXT},
    {1186, 1187, "interval", AS_TEXT},
    {1700, 1231, "numeric", AS_TEXT},
    {2950, 2951, "uuid", AS_TEXT},
    {3802, 3807, "jsonb", AS_JSON_TEXT},
};

/* The type with this oid, or the element of the array that has it; or NULL. */
static const struct type *find_type(Oid oid)
{
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (types[i].oid == oid || types[i].array_oid == oid)
            return &types[i];
    }
    return NULL;
}

static enum form form_of(Oid oid)
{
    const struct type *type = find_type(oid);
    return type && type->oid == oid ? type->form : AS_TEXT;
}

/* The fewest digits that read back the same. Jansson would write 0.1 as 0.10000000000000001. */
static void add_real(struct buf *out, double number)
{
    char text[32];
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    buf_add_text(out, text);
}

/* Jansson has bounded the depth. */
static void add_json(struct buf *out, json_t *value)
{
    if (json_is_object(value)) {
        buf_add_byte(out, '{');
        const char *key;
        json_t *member;
        json_object_foreach(value, key, member)
        {
            json_next_item(out);
            json_add_string(out, key, strlen(key));
            buf_add_byte(out, ':');
            add_json(out, member);
        }
        buf_add_byte(out, '}');
    } else if (json_is_array(value)) {
        buf_add_byte(out, '[');
        for (size_t i = 0; i < json_array_size(value); i++) {
            json_next_item(out);
            add_json(out, json_array_get(value, i));
        }
        buf_add_byte(out, ']');
    } else if (json_is_real(value)) {
        add_real(out, json_real_value(value));
    } else {
        AUTO_FREE char *text = json_dumps(value, JSON_ENCODE_ANY);
        buf_add_text(out, text);
    }
}

static void add_text(struct buf *out, json_t *value)
{
    if (json_is_string(value))
        buf_add_text(out, json_string_value(value));
    else
        add_json(out, value);
}

static void add_element(struct buf *out, json_t *value)
{
    AUTO_BUF struct buf text = {0};
    add_text(&text, value);
    buf_add_byte(out, '"');
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == '"' || text.data[i] == '\\')
            buf_add_byte(out, '\\');
        buf_add_byte(out, text.data[i]);
    }
    buf_add_byte(out, '"');
}

static void add_array(struct buf *out, const json_t *list)
{
    buf_add_byte(out, '{');
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *item = json_array_get(list, i);
        json_next_item(out);
        if (json_is_null(item))
            buf_add_text(out, "NULL");
        else if (json_is_array(item))
            add_array(out, item);
        else
            add_element(out, item);
    }
    buf_add_byte(out, '}');
}

const char *values_parameter(struct arena *arena, json_t *value, Oid type)
{
    if (json_is_null(value))
        return NULL;
    AUTO_BUF struct buf text = {0};
    if (json_is_array(value) && form_of(type) != AS_JSON_TEXT)
        add_array(&text, value);
    else
        add_text(&text, value);
    return arena_strdup(arena, buf_text(&text));
}

void values_add_columns(struct buf *out, const PGresult *result)
{
    buf_add_byte(out, '[');
    for (int i = 0; i < PQnfields(result); i++) {
        json_next_item(out);
        buf_add_byte(out, '{');
        json_member_text(out, "name", PQfname(result, i));
        const struct type *type = find_type(PQftype(result, i));
        if (type)
            buf_printf(out, ",\"type\":\"%s%s\"", type->name,
                       type->oid == PQftype(result, i) ? "" : "[]");
        buf_add_byte(out, '}');
    }
    buf_add_byte(out, ']');
}

/* The server writes a finite float, and any integer, as JSON does. */
static bool is_json_number(const char *text, enum form form)
{
    if (form == AS_FLOAT)
        return isdigit((uint8_t)text[text[0] == '-']);
    long long number = form == AS_INTEGER ? strtoll(text, NULL, 10) : INT64_MAX;
    return number >= -MAX_SAFE_INTEGER && number <= MAX_SAFE_INTEGER;
}

void values_add_row(struct buf *out, const PGresult *row)
{
    buf_add_byte(out, '[');
    for (int i = 0; i < PQnfields(row); i++) {
        const char *text = PQgetvalue(row, 0, i);
        enum form form = form_of(PQftype(row, i));
        json_next_item(out);
        if (PQgetisnull(row, 0, i))
            buf_add_text(out, "null");
        else if (form == AS_BOOLEAN)
            buf_add_text(out, text[0] == 't' ? "true" : "false");
        else if (is_json_number(text, form))
            buf_add_text(out, text);
        else
            json_add_string(out, text, (size_t)PQgetlength(row, 0, i));
    }
    buf_add_byte(out, ']');
}
