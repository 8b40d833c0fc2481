#include "rewrite/text/sql.h"

#include <assert.h>
#include <string.h>

#include "common/quote.h"
#include "policy/ownership.h"
#include "rewrite/text/layout.h"

const char *sql_printf(struct analysis *analysis, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = arena_vprintf(analysis->arena, format, arguments);
    va_end(arguments);
    return text;
}

const char *sql_take(struct analysis *analysis, struct buf *buf)
{
    const char *text = arena_copy(analysis->arena, buf->data, buf->length);
    buf_free(buf);
    return text;
}

static const char *hole(struct analysis *analysis, enum hole letter, size_t first, size_t second,
                        size_t third)
{
    return sql_printf(analysis, HOLE "%c%zu,%zu,%zu,", letter, first, second, third);
}

const char *sql_name(struct analysis *analysis, const char *name)
{
    bool plain = *name && !strchr("0123456789", *name) &&
                 !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")];
    if (plain && !parser_word_is_reserved(name))
        return name;
    struct buf quoted = {0};
    quote_identifier(&quoted, name);
    return sql_take(analysis, &quoted);
}

const char *text_new_name(struct text *text, char letter)
{
    return sql_printf(text->analysis, "%s%c%u", text->name_prefix, letter,
                      ++text->analysis->names_made);
}

const char *sql_relation(struct analysis *analysis, const struct relation *relation)
{
    return sql_printf(analysis, "%s.%s", sql_name(analysis, relation->schema),
                      sql_name(analysis, relation->name));
}

const char *sql_type(struct analysis *analysis, const struct type *type)
{
    return sql_printf(analysis, "%s.%s", sql_name(analysis, type->schema),
                      sql_name(analysis, type->name));
}

const char *sql_literal(struct analysis *analysis, const char *value)
{
    struct buf quoted = {0};
    quote_literal(&quoted, value);
    return sql_take(analysis, &quoted);
}

const char *sql_tenants(struct analysis *analysis, const struct relation *relation)
{
    const struct ownership *ownership = relation->ownership;
    assert(ownership && ownership->tenant_column);
    return hole(analysis, HOLE_TENANTS, ownership->tenant_type, ownership->tenant_max_characters,
                0);
}

const char *sql_claim(struct analysis *analysis, const char *name)
{
    return sql_printf(analysis, "%s%s", hole(analysis, HOLE_CLAIM, strlen(name), 0, 0), name);
}

static const char *hole_for_tokens(const struct text *text, enum hole letter, struct range range)
{
    return layout_is_sound(text, range)
               ? hole(text->analysis, letter, text->number, range.first, range.end)
               : "";
}

const char *sql_copy(const struct text *text, struct range range)
{
    return hole_for_tokens(text, HOLE_COPY, range);
}

const char *sql_edited(const struct text *text, struct range range)
{
    return hole_for_tokens(text, HOLE_EDITED, range);
}

const char *sql_text(const struct text *text)
{
    return sql_edited(text, text->range);
}

const char *sql_catalog(struct analysis *analysis, const struct relation *relation,
                        uint32_t omitted)
{
    return hole(analysis, HOLE_CATALOG, relation->id, omitted, 0);
}

const char *sql_shown_set(struct analysis *analysis, const char *set)
{
    return hole(analysis, HOLE_SHOWN_SET,
                shown_set(analysis->rewriter->ruleset->shown, set)->number, 0, 0);
}

const char *sql_gate(struct analysis *analysis, const char *operand)
{
    analysis->statement.flags |= STATEMENT_HAS_GATE;
    return sql_printf(analysis, " AND pg_catalog.num_nulls(%s) IS NOT NULL", operand);
}
