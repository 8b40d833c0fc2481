#include "rewrite/text/spelling.h"

#include <string.h>

#include "common/utf8.h"
#include "rewrite/text/layout.h"

enum {
    LONGEST_NAME = 63,
    LONGEST_CHARACTER = 4,
    NUMBER_SPELLINGS_SINCE = 160000
};

/* The small letters of the alphabets that single-byte encodings hold, and scripts without case. */
static bool is_never_folded(unsigned code)
{
    if (code >= 0x100 && code <= 0x17E) {
        bool odd_are_small = code <= 0x137 || (code >= 0x14A && code <= 0x178);
        return (code % 2 == 1) == odd_are_small;
    }
    return (code >= 0xDF && code <= 0xFF) || code == 0xAA || code == 0xBA || code == 0x219 ||
           code == 0x21B || (code >= 0x3AC && code <= 0x3CE) || (code >= 0x430 && code <= 0x45F) ||
           code == 0x491 || (code >= 0x590 && code <= 0x6FF) || (code >= 0xE00 && code <= 0xE7F);
}

static bool may_be_folded(const char *encoding, const unsigned char *name, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (name[i] < 0xC0)
            continue;
        /* SQL_ASCII folds each byte on its own. */
        if (name[i] >= 0xF0 || strcmp(encoding, "SQL_ASCII") == 0)
            return true;
        unsigned code = (name[i] & 0x1FU) << 6 | (name[i + 1] & 0x3FU);
        if (!is_never_folded(name[i] < 0xE0 ? code : code << 6 | (name[i + 2] & 0x3FU)))
            return true;
    }
    return false;
}

/* An escape in U&"…" takes more room than its character does in any encoding. */
static void check_name(const struct text *text, const struct token *token)
{
    const char *encoding = text->analysis->catalog->encoding;
    bool is_multibyte = strncmp(encoding, "EUC_", 4) == 0 || strcmp(encoding, "MULE_INTERNAL") == 0;
    const char *name = text->parsed->sql + token->start;
    size_t length = token->end - token->start;
    size_t characters = utf8_count(name, length);
    if (characters == length && token->kind != TOKEN(UIDENT))
        return;
    bool is_quoted = name[0] == '"' || token->kind == TOKEN(UIDENT);
    size_t bytes = is_multibyte ? characters : length;
    for (size_t i = 0; is_multibyte && i < length; i++)
        bytes += (unsigned char)name[i] >= 0xC0 ? LONGEST_CHARACTER - 1 : 0;

    const char *hint = NULL;
    if (bytes - (is_quoted ? 2 : 0) > LONGEST_NAME)
        hint = "Use a shorter name, or one in ASCII.";
    else if (!is_quoted && !is_multibyte &&
             may_be_folded(encoding, (const unsigned char *)name, length))
        hint = "Put it in double quotes.";
    if (hint)
        refusal_hint(refuse(text, (int32_t)token->start, SQLSTATE_NOT_SUPPORTED, "encoding",
                            "a database in %s may read this name as another", encoding),
                     "%s", hint);
}

void spelling_check_names(const struct text *text)
{
    if (strcmp(text->analysis->catalog->encoding, "UTF8") == 0)
        return;
    for (size_t at = text->range.first; at < text->range.end; at++) {
        if (token_kind(text, at) == TOKEN(IDENT) || token_kind(text, at) == TOKEN(UIDENT))
            check_name(text, &text->parsed->tokens[at]);
    }
}

static bool has_prefix_or_underscore(const struct text *text, const struct token *number)
{
    for (uint32_t at = number->start; at < number->end; at++) {
        if (strchr("_xXoObB", text->parsed->sql[at]))
            return true;
    }
    return false;
}

void spelling_check_numbers(const struct text *text)
{
    if (text->analysis->catalog->server_version >= NUMBER_SPELLINGS_SINCE)
        return;
    for (size_t at = text->range.first; at < text->range.end; at++) {
        const struct token *token = &text->parsed->tokens[at];
        if ((token->kind == TOKEN(ICONST) || token->kind == TOKEN(FCONST)) &&
            has_prefix_or_underscore(text, token))
            refusal_hint(refuse(text, (int32_t)token->start, SQLSTATE_SYNTAX, "newer-syntax",
                                "this way of writing a number needs PostgreSQL %d",
                                NUMBER_SPELLINGS_SINCE / 10000),
                         "Write it in decimal, without underscores.");
    }
}
