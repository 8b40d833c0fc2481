#include "policy/search_path.h"

#include <string.h>

#include "common/quote.h"

static const char SPACE[] = " \t\n\r\f\v";

/* Returns what follows the name, or NULL when there is no well-formed one. */
static const char *read_name(const char *text, char separator, struct buf *name)
{
    if (*text != '"') {
        for (; *text && *text != separator && !strchr(SPACE, *text); text++)
            buf_add_byte(name, *text >= 'A' && *text <= 'Z' ? (char)(*text - 'A' + 'a') : *text);
        return name->length ? text : NULL;
    }
    for (text++; *text; text++) {
        if (*text == '"' && *++text != '"')
            return text;
        buf_add_byte(name, *text);
    }
    return NULL;
}

static bool split(struct arena *arena, const char *text, char separator, struct search_path *path)
{
    *path = (struct search_path){0};
    text += strspn(text, SPACE);
    if (!*text)
        return true;
    for (;;) {
        AUTO_BUF struct buf name = {0};
        text = read_name(text + strspn(text, SPACE), separator, &name);
        if (!text)
            return false;
        LIST_ADD(arena, *path, arena_strdup(arena, buf_text(&name)));
        text += strspn(text, SPACE);
        if (*text != separator)
            return !*text;
        text++;
    }
}

bool search_path_parse(struct arena *arena, const char *text, struct search_path *path)
{
    return split(arena, text, ',', path);
}

bool search_path_split_name(struct arena *arena, const char *text, struct search_path *parts)
{
    return split(arena, text, '.', parts) && parts->count;
}

void search_path_add(struct buf *text, const char *schema)
{
    if (text->length)
        buf_add_text(text, ", ");
    bool plain = *schema && !strchr("0123456789", *schema) &&
                 !schema[strspn(schema, "abcdefghijklmnopqrstuvwxyz0123456789_")];
    if (plain)
        buf_add_text(text, schema);
    else
        quote_identifier(text, schema);
}
