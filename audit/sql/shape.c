#include "audit/sql/shape.h"

#include <string.h>

#include "audit/sql/redact.h"

enum {
    TRACKED_DEPTH = 8
};

struct mark {
    size_t key;
    size_t text;
};

/* The list being read at one depth of brackets. */
struct list {
    size_t previous; /* where the last kept item starts in the key; it ends at `comma` */
    struct mark comma;
    size_t item; /* where the current one starts */
    bool has_previous;
    bool is_shortened;
};

struct shaper {
    struct buf *key;
    struct buf *text;
    struct list lists[TRACKED_DEPTH];
    size_t depth;
    bool after_space;
    bool after_operand;
};

static struct mark here(const struct shaper *shaper)
{
    return (struct mark){shaper->key->length, shaper->text->length};
}

static void add(struct shaper *shaper, const char *bytes, size_t length, bool fold_case)
{
    if (shaper->after_space && shaper->text->length)
        buf_add_byte(shaper->text, ' ');
    shaper->after_space = false;
    buf_add(shaper->text, bytes, length);

    char *room = buf_reserve(shaper->key, length + 1);
    for (size_t i = 0; i < length; i++) {
        bool upper = fold_case && bytes[i] >= 'A' && bytes[i] <= 'Z';
        room[i] = upper ? (char)(bytes[i] - 'A' + 'a') : bytes[i];
    }
    room[length] = ' ';
    buf_commit(shaper->key, length + 1);
}

/* Drops the item just read if it holds a value and repeats the end of the one before it. */
static bool drop_repeat(struct shaper *shaper)
{
    if (shaper->depth >= TRACKED_DEPTH)
        return false;
    struct list *list = &shaper->lists[shaper->depth];
    const char *key = buf_text(shaper->key);
    size_t length = shaper->key->length - list->item;
    if (!list->has_previous || length > list->comma.key - list->previous ||
        memcmp(key + list->comma.key - length, key + list->item, length) != 0 ||
        !memchr(key + list->item, '?', length))
        return false;
    buf_truncate(shaper->key, list->comma.key);
    buf_truncate(shaper->text, list->comma.text);
    if (!list->is_shortened)
        buf_add_text(shaper->text, ", ...");
    list->is_shortened = true;
    list->item = list->previous;
    list->has_previous = false;
    return true;
}

static void add_comma(struct shaper *shaper)
{
    bool dropped = drop_repeat(shaper);
    struct mark comma = here(shaper);
    add(shaper, ",", 1, false);
    if (shaper->depth < TRACKED_DEPTH) {
        struct list *list = &shaper->lists[shaper->depth];
        *list = (struct list){list->item, comma, shaper->key->length, true,
                              dropped && list->is_shortened};
    }
}

static void add_symbol(struct shaper *shaper, char symbol)
{
    bool closes = (symbol == ')' || symbol == ']') && shaper->depth;
    if (closes) {
        drop_repeat(shaper);
        shaper->depth--;
    }
    if (symbol == ',')
        add_comma(shaper);
    else if (symbol != ';')
        add(shaper, &symbol, 1, false);
    if ((symbol == '(' || symbol == '[') && ++shaper->depth < TRACKED_DEPTH)
        shaper->lists[shaper->depth] = (struct list){.item = shaper->key->length};
    shaper->after_operand = closes || symbol == '?';
}

/* `at` is in the token that `ahead` has just read. In a redacted text, a value is a `?`. */
static bool is_sign_of_value(const struct shaper *shaper, struct lexer ahead, const char *at)
{
    if (*at != '-' || shaper->after_operand)
        return false;
    if (at + 1 < ahead.next)
        return at[1] == '?';
    struct lexeme next = redact_next(&ahead);
    return next.kind == LEXEME_STRING || (next.kind == LEXEME_OPERATOR && *next.text == '?');
}

static void add_lexeme(struct shaper *shaper, const struct lexer *lexer, struct lexeme lexeme)
{
    const struct buf *key = shaper->key;
    if (lexeme.kind == LEXEME_COMMENT) {
        shaper->after_space = true;
    } else if (lexeme.kind == LEXEME_STRING || lexeme.kind == LEXEME_PARAMETER) {
        add_symbol(shaper, '?');
    } else if (lexeme.kind == LEXEME_WORD || lexeme.kind == LEXEME_QUOTED_NAME) {
        /* The last row of a VALUES list ends where ON CONFLICT or RETURNING begins. */
        if (key->length >= 2 && key->data[key->length - 2] == ')')
            drop_repeat(shaper);
        add(shaper, lexeme.text, lexeme.length, lexeme.kind == LEXEME_WORD);
        shaper->after_operand = true;
    } else {
        for (const char *at = lexeme.text; at < lexer->next; at++)
            if (!is_sign_of_value(shaper, *lexer, at))
                add_symbol(shaper, *at);
    }
}

void shape_for_grouping(const char *sql, size_t length, struct buf *key, struct buf *text)
{
    struct shaper shaper = {.key = key, .text = text};
    struct lexer lexer = lexer_over(sql, length);
    const char *previous_end = lexer.next;
    buf_truncate(key, 0);
    buf_truncate(text, 0);
    for (struct lexeme lexeme; (lexeme = redact_next(&lexer)).kind != LEXEME_END;) {
        shaper.after_space |= lexeme.text > previous_end;
        add_lexeme(&shaper, &lexer, lexeme);
        previous_end = lexer.next;
    }
    drop_repeat(&shaper);
}
