#include "setup/names.h"

#include <ctype.h>
#include <string.h>

#include "common/buf.h"
#include "common/words.h"

static bool is_separator(char byte)
{
    return (uint8_t)byte < 0x80 && !isalnum((uint8_t)byte);
}

static bool starts_word(const char *at)
{
    bool ends_acronym = isupper((uint8_t)at[-1]) && islower((uint8_t)at[1]);
    return is_separator(at[-1]) ||
           (isupper((uint8_t)at[0]) && (!isupper((uint8_t)at[-1]) || ends_acronym));
}

const char *name_words(struct arena *arena, const char *name)
{
    AUTO_BUF struct buf words = {0};
    for (const char *at = name; *at; at++) {
        if (is_separator(*at))
            continue;
        if (words.length && starts_word(at))
            buf_add_byte(&words, ' ');
        buf_add_byte(&words, (char)tolower((uint8_t)*at));
    }
    return arena_strdup(arena, buf_text(&words));
}

const char *name_joined(struct arena *arena, const char *name)
{
    AUTO_BUF struct buf joined = {0};
    char *rest = arena_strdup(arena, name_words(arena, name));
    for (const char *word; (word = strsep(&rest, " "));)
        buf_add_text(&joined, words_contain("org organisation", word)     ? "organization"
                              : words_contain("orgs organisations", word) ? "organizations"
                                                                          : word);
    return arena_strdup(arena, buf_text(&joined));
}

const char *name_key_stem(struct arena *arena, const char *name)
{
    const char *words = name_words(arena, name);
    const char *last = strrchr(words, ' ');
    size_t length = strlen(words);
    if (last && words_contain("id uuid guid fk", last + 1))
        return name_joined(arena, arena_copy(arena, words, (size_t)(last - words)));
    if ((strncmp(words, "id ", 3) == 0 && strcmp(words, "id token") != 0) ||
        strncmp(words, "fk ", 3) == 0)
        return name_joined(arena, words + 3);
    /* An unquoted `userId` is stored as `userid`, but `valid` and `uuid` are no keys. */
    if (!last && length > 4 && strcmp(words + length - 2, "id") == 0)
        return name_joined(arena, arena_copy(arena, words, length - 2));
    return NULL;
}

static bool starts_with_phrase(const char *words, const char *phrases, bool must_end)
{
    while (*phrases) {
        size_t length = strcspn(phrases, " ");
        size_t at = 0;
        while (at < length && words[at] == (phrases[at] == '_' ? ' ' : phrases[at]))
            at++;
        if (at == length && (!words[at] || (words[at] == ' ' && !must_end)))
            return true;
        phrases += length + (phrases[length] == ' ');
    }
    return false;
}

static bool find_phrase(const char *words, const char *phrases, bool must_end)
{
    for (const char *at = words; *at; at++)
        if ((at == words || at[-1] == ' ') && starts_with_phrase(at, phrases, must_end))
            return true;
    return false;
}

bool name_has(const char *words, const char *phrases)
{
    return find_phrase(words, phrases, false);
}

bool name_ends_with(const char *words, const char *phrases)
{
    return find_phrase(words, phrases, true);
}
