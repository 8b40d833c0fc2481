#include "setup/objects.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/quote.h"
#include "common/utf8.h"
#include "common/words.h"

bool relation_is_owned(const struct relation *relation)
{
    return relation->access == ACCESS_TENANT || relation->access == ACCESS_THROUGH;
}

bool relation_has_owners(const struct relation *relation)
{
    return relation->access != ACCESS_SHARED && (relation->tenant_column || relation->through);
}

bool relation_is_partition(const struct relation *relation)
{
    return relation->parents.count > 0 && relation->parents.items[0]->kind == 'p';
}

bool key_stays_in_tenant(const struct relation *child, const struct foreign_key *key)
{
    if (child->through && strcmp(child->through->name, key->name) == 0)
        return true;
    for (size_t i = 0; i < key->column_count; i++)
        if (key->columns[i] == child->tenant_column &&
            key->parent_columns[i] == key->parent->tenant_column)
            return true;
    return false;
}

const char *sql_name(struct arena *arena, const char *name)
{
    AUTO_BUF struct buf text = {0};
    quote_identifier(&text, name);
    return arena_strdup(arena, text.data);
}

const char *sql_relation(struct arena *arena, const struct relation *relation)
{
    return arena_printf(arena, "%s.%s", sql_name(arena, relation->schema),
                        sql_name(arena, relation->name));
}

const char *sql_columns(struct arena *arena, const struct column *const *columns, size_t count)
{
    AUTO_BUF struct buf text = {0};
    for (size_t i = 0; i < count; i++)
        buf_printf(&text, "%s%s", i ? ", " : "", sql_name(arena, columns[i]->name));
    return arena_strdup(arena, buf_text(&text));
}

const char *sql_key_join(struct arena *arena, const struct foreign_key *key, const char *child,
                         const char *parent)
{
    AUTO_BUF struct buf text = {0};
    for (size_t i = 0; i < key->column_count; i++)
        buf_printf(&text, "%s%s.%s = %s.%s", i ? " AND " : "", parent,
                   sql_name(arena, key->parent_columns[i]->name), child,
                   sql_name(arena, key->columns[i]->name));
    return arena_strdup(arena, buf_text(&text));
}

static bool is_plain_yaml(const char *text)
{
    for (const char *at = text; *at; at++)
        if (!isalpha((uint8_t)*at) && *at != '_' &&
            (at == text || (!isdigit((uint8_t)*at) && !strchr(".-", *at))))
            return false;
    return text[0] && !words_contain("null Null NULL true false yes no on off", text);
}

static bool needs_yaml_escape(uint32_t character)
{
    return character < ' ' || (character >= 0x7F && character <= 0xA0) ||
           (character >= 0x2028 && character <= 0x206F) || character == 0xFEFF ||
           character == 0xFFFE || character == 0xFFFF;
}

const char *yaml_text(struct arena *arena, const char *text)
{
    if (is_plain_yaml(text))
        return text;
    AUTO_BUF struct buf quoted = {0};
    for (size_t left = strlen(text); left > 0;) {
        uint32_t character;
        size_t size = utf8_decode(text, left, &character);
        if (!size || needs_yaml_escape(character))
            buf_printf(&quoted, "\\u%04X", size ? character : 0xFFFD);
        else
            buf_printf(&quoted, "%s%.*s", strchr("\"\\", *text) ? "\\" : "", (int)size, text);
        text += size ? size : 1;
        left -= size ? size : 1;
    }
    return arena_printf(arena, "\"%s\"", buf_text(&quoted));
}

const char *row_text(struct row row, const char *column)
{
    const char *text = PQgetvalue(row.result, row.index, PQfnumber(row.result, column));
    assert(text);
    return text;
}

bool row_flag(struct row row, const char *column)
{
    return row_text(row, column)[0] == 't';
}

oid row_oid(struct row row, const char *column)
{
    return (oid)strtoul(row_text(row, column), NULL, 10);
}
