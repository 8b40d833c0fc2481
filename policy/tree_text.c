#include "policy/tree_text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/words.h"

/* A brace in a name has a backslash before it. */
static const char *step(const char *at)
{
    return at + (at[0] == '\\' && at[1] ? 2 : 1);
}

const char *tree_text_next(const char *at)
{
    while (*at && *at != '{')
        at = step(at);
    return *at ? at : NULL;
}

const char *tree_text_end(const char *node)
{
    const char *at = node + 1;
    for (size_t depth = 1; *at && depth; at = step(at))
        depth = depth + (*at == '{') - (*at == '}');
    return at;
}

bool tree_text_is(const char *node, const char *tags)
{
    char tag[32];
    snprintf(tag, sizeof tag, "%.*s", (int)strcspn(node + 1, " \n}"), node + 1);
    return words_contain(tags, tag);
}

oid tree_text_number(const char *node, const char *ending)
{
    size_t length = strlen(ending);
    for (const char *at = node + 1; *at && *at != '}';
         at = *at == '{' ? tree_text_end(at) : step(at)) {
        if (strncmp(at, ending, length) == 0 && isspace((uint8_t)at[length]))
            return (oid)strtoul(at + length, NULL, 10);
    }
    return 0;
}

bool tree_text_reads(const char *node, const struct column *column)
{
    const char *end = tree_text_end(node);
    for (const char *at = node; at && at < end; at = tree_text_next(at + 1)) {
        if (!tree_text_is(at, "VAR"))
            continue;
        oid number = tree_text_number(at, ":varattno");
        if (!number || number == (oid)column->number)
            return true;
    }
    return false;
}
