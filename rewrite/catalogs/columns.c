/* Goes by the statement's words, since USING and ORDER BY name columns too, as may a mistake. */
#include "rewrite/catalogs/columns.h"

#include <string.h>
#include <strings.h>

#include "plan/shown_sql.h"
#include "policy/object_functions.h"
#include "rewrite/text/layout.h"

enum {
    MOST_TOKENS = 20000 /* each use of a catalog reads them all */
};

static bool takes_columns_by_position(const struct item *item)
{
    for (size_t i = 0; i < item->relation->column_count; i++) {
        if (strcmp(item->columns.items[i].name, item->relation->columns[i].name) != 0)
            return true;
    }
    return item->level->has_join_alias;
}

/* The bits of the columns that a token may stand for. */
static uint32_t columns_meant(const struct text *text, size_t at, const struct relation *relation)
{
    const char *word = text->parsed->sql + text->parsed->tokens[at].start;
    size_t length = text->parsed->tokens[at].end - text->parsed->tokens[at].start;
    int kind = token_kind(text, at);
    if ((kind == '*' && token_kind(text, at - 1) != '(') || kind == TOKEN(NATURAL) ||
        kind == TOKEN(TABLE) || kind == TOKEN(COPY) || kind == TOKEN(UIDENT))
        return UINT32_MAX;
    if (*word == '"') {
        word++;
        length -= 2;
    }
    for (size_t i = 0; i < relation->column_count; i++) {
        const char *name = relation->columns[i].name;
        if (strncasecmp(name, word, length) == 0 && !name[length])
            return shown_column_bit(i);
    }
    return 0;
}

uint32_t catalogs_unused_columns(const struct item *item)
{
    const struct text *text = item->level->text;
    if (text->analysis->has_whole_row || text->range.end - text->range.first > MOST_TOKENS ||
        takes_columns_by_position(item))
        return 0;
    uint32_t used = 0;
    for (size_t at = text->range.first; at < text->range.end; at++)
        used |= columns_meant(text, at, item->relation);
    return ~used;
}

const char *catalogs_column_set(const struct text *text, const Node *node,
                                const struct value *value)
{
    if (!NODE_IS(node, COLUMN_REF) || !value->item || !value->item->relation || !value->output ||
        text->range.end - text->range.first > MOST_TOKENS)
        return NULL;
    /* A join's merged column may take its value from the other side. */
    for (size_t at = text->range.first; at < text->range.end; at++) {
        if (token_kind(text, at) == TOKEN(USING) || token_kind(text, at) == TOKEN(NATURAL))
            return NULL;
    }
    const struct relation *relation = value->item->relation;
    return object_column_set(relation,
                             &relation->columns[value->output - value->item->columns.items]);
}
