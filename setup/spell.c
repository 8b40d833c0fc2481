#include "setup/spell.h"

#include <ctype.h>
#include <string.h>

#include "common/quote.h"
#include "common/utf8.h"
#include "common/words.h"

const char *spell_name(struct arena *arena, const char *name)
{
    AUTO_BUF struct buf text = {0};
    quote_identifier(&text, name);
    return arena_strdup(arena, text.data);
}

const char *spell_relation(struct arena *arena, const struct relation *relation)
{
    return arena_printf(arena, "%s.%s", spell_name(arena, relation->schema),
                        spell_name(arena, relation->name));
}

const char *spell_columns(struct arena *arena, const struct column *const *columns, size_t count)
{
    AUTO_BUF struct buf text = {0};
    for (size_t i = 0; i < count; i++)
        buf_printf(&text, "%s%s", i ? ", " : "", spell_name(arena, columns[i]->name));
    return arena_strdup(arena, buf_text(&text));
}

static const char *dialect_name(const struct dialect *dialect, const char *name)
{
    return spell_name(dialect->arena, name);
}

struct dialect spell_dialect(struct arena *arena, const struct catalog *catalog)
{
    return (struct dialect){arena, catalog, .name = dialect_name};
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

const char *spell_yaml(struct arena *arena, const char *text)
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
