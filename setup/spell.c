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

const char *spell_name_plainly(struct arena *arena, const char *name)
{
    size_t length = strlen(name);
    bool is_bare =
        islower((uint8_t)name[0]) &&
        strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == length &&
        (strncmp(name, "is_", 3) == 0 || (length > 3 && strcmp(name + length - 3, "_id") == 0));
    return is_bare ? name : spell_name(arena, name);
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

const char *spell_comment(struct arena *arena, const char *text)
{
    AUTO_BUF struct buf line = {0};
    for (size_t left = strlen(text); left > 0;) {
        uint32_t character;
        size_t size = utf8_decode(text, left, &character);
        if (!size || needs_yaml_escape(character))
            buf_add_byte(&line, '?');
        else
            buf_add(&line, text, size);
        text += size ? size : 1;
        left -= size ? size : 1;
    }
    return arena_strdup(arena, buf_text(&line));
}

static void add_key(struct buf *out, const char *key, const char *value)
{
    if (value)
        buf_printf(out, "%s%s: %s", out->length ? ", " : "", key, value);
}

static const char *optional_yaml(struct arena *arena, const char *text)
{
    return text ? spell_yaml(arena, text) : NULL;
}

static const char *yaml_list(struct arena *arena, struct policy_names names)
{
    AUTO_BUF struct buf list = {0};
    for (size_t i = 0; i < names.count; i++)
        buf_printf(&list, "%s%s", i ? ", " : "", spell_yaml(arena, names.items[i].name));
    return names.count ? arena_printf(arena, "[%s]", list.data) : NULL;
}

static const char *yaml_writes(struct arena *arena, unsigned forbidden)
{
    struct policy_names allowed = {0};
    if (!(forbidden & EVENT_INSERT))
        LIST_ADD(arena, allowed, (struct policy_name){.name = "insert"});
    if (!(forbidden & EVENT_UPDATE))
        LIST_ADD(arena, allowed, (struct policy_name){.name = "update"});
    if (!(forbidden & EVENT_DELETE))
        LIST_ADD(arena, allowed, (struct policy_name){.name = "delete"});
    return allowed.count ? yaml_list(arena, allowed) : "false";
}

const char *spell_rule(struct arena *arena, const struct table_rule *rule,
                       struct policy_names accepted)
{
    AUTO_BUF struct buf masks = {0};
    for (size_t i = 0; i < rule->masks.count; i++)
        add_key(&masks, spell_yaml(arena, rule->masked.items[i].name),
                spell_yaml(arena, rule->masks.items[i].name));

    AUTO_BUF struct buf keys = {0};
    if (rule->kind == RULE_SHARED || rule->kind == RULE_DENY)
        add_key(&keys, rule->kind == RULE_SHARED ? "shared" : "deny", "true");
    add_key(&keys, rule->kind == RULE_THROUGH ? "through" : "tenant_column",
            optional_yaml(arena, rule->column));
    add_key(&keys, "references", optional_yaml(arena, rule->references.name));
    add_key(&keys, "referenced_by", yaml_list(arena, rule->referenced_by));
    add_key(&keys, "shared_when", optional_yaml(arena, rule->shared_when.name));
    add_key(&keys, "visible_when", optional_yaml(arena, rule->visible_when.name));
    add_key(&keys, "hide", yaml_list(arena, rule->hidden));
    add_key(&keys, "mask", masks.length ? arena_printf(arena, "{%s}", masks.data) : NULL);
    add_key(&keys, "write",
            rule->forbidden_writes ? yaml_writes(arena, rule->forbidden_writes) : NULL);
    add_key(&keys, "accept", yaml_list(arena, accepted));
    return arena_printf(arena, "%s: {%s}", spell_yaml(arena, rule->table), buf_text(&keys));
}
