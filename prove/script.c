#include "prove/script.h"

#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "common/file.h"
#include "common/lexer.h"
#include "common/utf8.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define NO_BREAK_SPACE "\xC2\xA0"
#define DOS_END_OF_FILE '\x1A'

enum {
    MAX_FILE_BYTES = 256 << 20,
    LEADING_WORDS = 4,
};

struct scanner {
    const char *name;
    struct lexer lexer;
    const char *counted; /* `line` is the line of this byte */
    int line;
    struct error *error;
};

/* What the words of the statement being read have shown so far. */
struct words {
    struct lexeme leading[LEADING_WORDS];
    size_t count;
    struct lexeme previous;
    bool from_stdin;
    bool chains;
    bool names_catalog;
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static int line_of(struct scanner *scanner, const char *at)
{
    for (; scanner->counted < at; scanner->counted++)
        scanner->line += *scanner->counted == '\n';
    return scanner->line;
}

/* Files that were joined together can have a byte-order mark before any statement. */
static struct lexeme next_token(struct lexer *lexer)
{
    for (;;) {
        struct lexeme token = lexer_next(lexer);
        if (starts_with(token.text, BYTE_ORDER_MARK))
            lexer->next = token.text + strlen(BYTE_ORDER_MARK);
        else if (token.kind != LEXEME_COMMENT)
            return token;
    }
}

static const char *name_of_unclosed(struct lexeme token)
{
    char opening = token.text[strcspn(token.text, "/$\"'")];
    return opening == '/'   ? "comment"
           : opening == '$' ? "dollar-quoted string"
           : opening == '"' ? "quoted name"
                            : "string";
}

static bool check_token(struct scanner *scanner, struct lexeme token)
{
    int line = line_of(scanner, token.text);
    if (token.kind == LEXEME_UNCLOSED)
        return error_set(scanner->error, "%s:%d: the %s that starts here is never closed",
                         scanner->name, line, name_of_unclosed(token));
    if (*token.text == '\\')
        return error_set(scanner->error,
                         "%s:%d: %.*s is a psql command, which prove cannot run; remove it",
                         scanner->name, line, (int)strcspn(token.text, " \t\n"), token.text);
    if ((token.kind == LEXEME_WORD || token.kind == LEXEME_MALFORMED) &&
        memmem(token.text, token.length, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
        return error_set(scanner->error,
                         "%s:%d: PostgreSQL takes a no-break space for a letter; type a plain one",
                         scanner->name, line);
    return true;
}

static void note_word(struct words *words, struct lexeme word)
{
    if (words->count < LEADING_WORDS)
        words->leading[words->count++] = word;
    words->from_stdin |= lexeme_is(words->previous, "from") && lexeme_is(word, "stdin");
    words->chains |= lexeme_is(words->previous, "and") && lexeme_is(word, "chain");
    words->names_catalog |=
        strncasecmp(word.text, "pg_", 3) == 0 || lexeme_is(word, "information_schema");
    words->previous = word;
}

/* Returns the lines up to `\.` or the end of the file. */
static const char *scan_copy_data(struct arena *arena, struct lexer *lexer)
{
    lexer->next += strcspn(lexer->next, "\n");
    lexer->next += *lexer->next == '\n';
    const char *start = lexer->next;
    const char *end = start;
    while (*lexer->next) {
        size_t length = strcspn(lexer->next, "\n");
        bool is_last =
            starts_with(lexer->next, "\\.") && 2 + strspn(lexer->next + 2, " \t") == length;
        lexer->next += length + (lexer->next[length] == '\n');
        if (is_last)
            break;
        end = lexer->next;
    }
    return arena_copy(arena, start, (size_t)(end - start));
}

static enum statement_kind classify(const struct lexeme *word)
{
    if (lexeme_is(word[0], "begin") || lexeme_is(word[0], "start"))
        return STATEMENT_BEGIN;
    if (lexeme_is(word[0], "rollback"))
        return lexeme_is(word[1], "to") || lexeme_is(word[2], "to") ? STATEMENT_CONTROL
                                                                    : STATEMENT_END;
    if (lexeme_is(word[0], "commit") || lexeme_is(word[0], "end") || lexeme_is(word[0], "abort"))
        return STATEMENT_END;
    if (lexeme_is(word[0], "prepare"))
        return lexeme_is(word[1], "transaction") ? STATEMENT_END : STATEMENT_PREPARED;
    if (lexeme_is(word[0], "deallocate"))
        return STATEMENT_PREPARED;
    if (lexeme_is(word[0], "savepoint") || lexeme_is(word[0], "release"))
        return STATEMENT_CONTROL;
    if (lexeme_is(word[0], "set"))
        return lexeme_is(word[1], "transaction") ? STATEMENT_CONTROL : STATEMENT_SETTING;
    if (lexeme_is(word[0], "reset") || lexeme_is(word[0], "discard"))
        return STATEMENT_SETTING;
    return STATEMENT_ORDINARY;
}

static bool scan_statement(struct arena *arena, struct scanner *scanner, struct script *script)
{
    struct lexeme token = next_token(&scanner->lexer);
    const char *start = token.text;
    const char *end = start;
    int line = line_of(scanner, start);
    struct words words = {0};
    for (; token.kind != LEXEME_END && *token.text != ';'; token = next_token(&scanner->lexer)) {
        if (!check_token(scanner, token))
            return false;
        if (token.kind == LEXEME_WORD)
            note_word(&words, token);
        end = token.text + token.length;
    }
    if (end == start)
        return true;

    struct lexeme first = words.leading[0];
    struct statement statement = {
        .sql = arena_copy(arena, start, (size_t)(end - start)),
        .line = line,
        .kind = classify(words.leading),
        .chains = words.chains,
        .names_server =
            words.names_catalog || lexeme_is(first, "show") || lexeme_is(first, "explain"),
    };
    statement.commits = statement.kind == STATEMENT_END && !lexeme_is(first, "rollback") &&
                        !lexeme_is(first, "abort");
    if (lexeme_is(first, "copy") && words.from_stdin)
        statement.copy_data = scan_copy_data(arena, &scanner->lexer);
    LIST_ADD(arena, script->statements, statement);
    return true;
}

/* The server ends a `--` comment at a lone CR too, so every kind of line end becomes LF. */
static void normalize_line_ends(struct buf *text)
{
    size_t kept = 0;
    for (size_t i = 0; i < text->length; i++) {
        if (text->data[i] != '\r')
            text->data[kept++] = text->data[i];
        else if (text->data[i + 1] != '\n')
            text->data[kept++] = '\n';
    }
    buf_truncate(text, kept - (kept > 0 && text->data[kept - 1] == DOS_END_OF_FILE));
}

bool script_parse(struct arena *arena, const char *bytes, size_t length, struct script *script,
                  struct error *error)
{
    AUTO_BUF struct buf text = {0};
    buf_add(&text, bytes, length);
    normalize_line_ends(&text);

    const char *start = buf_text(&text);
    struct scanner scanner = {script->name, lexer_over(start, text.length), start, 1, error};
    size_t valid = utf8_valid_prefix(start, strlen(start));
    if (valid < text.length)
        return error_set(error, "%s:%d: this is not UTF-8 text; save the file as UTF-8",
                         script->name, line_of(&scanner, start + valid));
    while (*scanner.lexer.next)
        if (!scan_statement(arena, &scanner, script))
            return false;
    return true;
}

bool script_read(struct arena *arena, const char *path, struct script *script, struct error *error)
{
    bool is_stdin = strcmp(path, "-") == 0;
    script->name = is_stdin ? "stdin" : path;
    AUTO_BUF struct buf bytes = {0};
    if (is_stdin ? !file_read_descriptor(STDIN_FILENO, script->name, MAX_FILE_BYTES, &bytes, error)
                 : !file_read(path, MAX_FILE_BYTES, &bytes, error))
        return false;
    return script_parse(arena, buf_text(&bytes), bytes.length, script, error);
}
