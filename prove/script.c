#include "prove/script.h"

#include <ctype.h>
#include <iconv.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "common/file.h"
#include "common/utf8.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define NO_BREAK_SPACE "\xC2\xA0"
#define DOS_END_OF_FILE '\x1A'

enum {
    MAX_FILE_BYTES = 256 << 20,
    LEADING_WORDS = 4,
};

struct span {
    const char *start;
    size_t length;
};

struct scanner {
    const char *name;
    const char *at;
    const char *counted; /* `line` is the line of this byte */
    int line;
    struct error *error;
};

/* What the words of the statement being read have shown so far. */
struct words {
    struct span leading[LEADING_WORDS];
    size_t count;
    struct span previous;
    bool from_stdin;
    bool chains;
    bool names_catalog;
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_word(struct span span, const char *word)
{
    return span.length == strlen(word) && strncasecmp(span.start, word, span.length) == 0;
}

static bool is_word_start(char byte)
{
    return isalpha((unsigned char)byte) || byte == '_' || (unsigned char)byte >= 0x80;
}

static int current_line(struct scanner *scanner)
{
    for (; scanner->counted < scanner->at; scanner->counted++)
        scanner->line += *scanner->counted == '\n';
    return scanner->line;
}

static bool never_closed(struct scanner *scanner, const char *what)
{
    return error_set(scanner->error, "%s:%d: the %s that starts here is never closed",
                     scanner->name, current_line(scanner), what);
}

static bool skip_block_comment(struct scanner *scanner)
{
    int depth = 0;
    for (const char *at = scanner->at; *at; at++) {
        int step = starts_with(at, "/*") - starts_with(at, "*/");
        depth += step;
        at += step != 0;
        if (depth == 0) {
            scanner->at = at + 1;
            return true;
        }
    }
    return never_closed(scanner, "comment");
}

static bool skip_blanks(struct scanner *scanner)
{
    for (;;) {
        if (isspace((unsigned char)*scanner->at))
            scanner->at++;
        else if (starts_with(scanner->at, BYTE_ORDER_MARK))
            scanner->at += strlen(BYTE_ORDER_MARK);
        else if (starts_with(scanner->at, "--"))
            scanner->at += strcspn(scanner->at, "\n");
        else if (!starts_with(scanner->at, "/*"))
            return true;
        else if (!skip_block_comment(scanner))
            return false;
    }
}

static bool skip_quoted(struct scanner *scanner, bool backslash_escapes)
{
    char quote = *scanner->at;
    for (const char *at = scanner->at + 1; *at; at++) {
        bool escapes = *at == quote ? at[1] == quote : backslash_escapes && *at == '\\' && at[1];
        if (escapes) {
            at++;
        } else if (*at == quote) {
            scanner->at = at + 1;
            return true;
        }
    }
    return never_closed(scanner, quote == '"' ? "quoted name" : "string");
}

static bool skip_dollar(struct scanner *scanner)
{
    const char *end = scanner->at + 1;
    while (is_word_start(*end) || (end > scanner->at + 1 && isdigit((unsigned char)*end)))
        end++;
    if (*end != '$') {
        scanner->at++;
        return true;
    }
    size_t length = (size_t)(end + 1 - scanner->at);
    AUTO_FREE char *delimiter = xstrndup(scanner->at, length);
    const char *closing = strstr(end + 1, delimiter);
    if (!closing)
        return never_closed(scanner, "dollar-quoted string");
    scanner->at = closing + length;
    return true;
}

static bool scan_word(struct scanner *scanner, struct words *words)
{
    struct span word = {.start = scanner->at};
    while (is_word_start(*scanner->at) || isdigit((unsigned char)*scanner->at) ||
           *scanner->at == '$')
        scanner->at++;
    word.length = (size_t)(scanner->at - word.start);
    if (memmem(word.start, word.length, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
        return error_set(scanner->error,
                         "%s:%d: PostgreSQL takes a no-break space for a letter; type a plain one",
                         scanner->name, current_line(scanner));
    if (is_word(word, "e") && *scanner->at == '\'')
        return skip_quoted(scanner, true);

    if (words->count < LEADING_WORDS)
        words->leading[words->count++] = word;
    words->from_stdin |= is_word(words->previous, "from") && is_word(word, "stdin");
    words->chains |= is_word(words->previous, "and") && is_word(word, "chain");
    words->names_catalog |=
        strncasecmp(word.start, "pg_", 3) == 0 || is_word(word, "information_schema");
    words->previous = word;
    return true;
}

static bool scan_token(struct scanner *scanner, struct words *words)
{
    char first = *scanner->at;
    if (first == '\\')
        return error_set(
            scanner->error, "%s:%d: %.*s is a psql command, which prove cannot run; remove it",
            scanner->name, current_line(scanner), (int)strcspn(scanner->at, " \t\n"), scanner->at);
    if (first == '\'' || first == '"')
        return skip_quoted(scanner, false);
    if (first == '$')
        return skip_dollar(scanner);
    if (is_word_start(first))
        return scan_word(scanner, words);
    scanner->at++;
    return true;
}

/* Returns the lines up to `\.` or the end of the file. */
static const char *scan_copy_data(struct arena *arena, struct scanner *scanner)
{
    scanner->at += strcspn(scanner->at, "\n");
    scanner->at += *scanner->at == '\n';
    const char *start = scanner->at;
    const char *end = start;
    while (*scanner->at) {
        size_t length = strcspn(scanner->at, "\n");
        bool is_last =
            starts_with(scanner->at, "\\.") && 2 + strspn(scanner->at + 2, " \t") == length;
        scanner->at += length + (scanner->at[length] == '\n');
        if (is_last)
            break;
        end = scanner->at;
    }
    return arena_copy(arena, start, (size_t)(end - start));
}

static enum statement_kind classify(const struct span *word)
{
    if (is_word(word[0], "begin") || is_word(word[0], "start"))
        return STATEMENT_BEGIN;
    if (is_word(word[0], "rollback"))
        return is_word(word[1], "to") || is_word(word[2], "to") ? STATEMENT_CONTROL : STATEMENT_END;
    if (is_word(word[0], "commit") || is_word(word[0], "end") || is_word(word[0], "abort"))
        return STATEMENT_END;
    if (is_word(word[0], "prepare"))
        return is_word(word[1], "transaction") ? STATEMENT_END : STATEMENT_PREPARED;
    if (is_word(word[0], "deallocate"))
        return STATEMENT_PREPARED;
    if (is_word(word[0], "savepoint") || is_word(word[0], "release"))
        return STATEMENT_CONTROL;
    if (is_word(word[0], "set"))
        return is_word(word[1], "transaction") ? STATEMENT_CONTROL : STATEMENT_SETTING;
    if (is_word(word[0], "reset") || is_word(word[0], "discard"))
        return STATEMENT_SETTING;
    return STATEMENT_ORDINARY;
}

static bool scan_statement(struct arena *arena, struct scanner *scanner, struct script *script)
{
    const char *start = scanner->at;
    const char *end = start;
    int line = current_line(scanner);
    struct words words = {0};
    while (*scanner->at && *scanner->at != ';') {
        if (!scan_token(scanner, &words))
            return false;
        end = scanner->at;
        if (!skip_blanks(scanner))
            return false;
    }
    scanner->at += *scanner->at == ';';
    if (end == start)
        return true;

    struct span first = words.leading[0];
    struct statement statement = {
        .sql = arena_copy(arena, start, (size_t)(end - start)),
        .line = line,
        .kind = classify(words.leading),
        .chains = words.chains,
        .names_server = words.names_catalog || is_word(first, "show") || is_word(first, "explain"),
    };
    statement.commits =
        statement.kind == STATEMENT_END && !is_word(first, "rollback") && !is_word(first, "abort");
    if (is_word(first, "copy") && words.from_stdin)
        statement.copy_data = scan_copy_data(arena, scanner);
    LIST_ADD(arena, script->statements, statement);
    return true;
}

static bool decode_utf16(const char *bytes, size_t length, struct buf *out)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return false;
    char *input = (char *)bytes;
    size_t capacity = 2 * length;
    size_t room = capacity;
    char *output = buf_reserve(out, capacity);
    bool converted = iconv(converter, &input, &length, &output, &room) != (size_t)-1;
    iconv_close(converter);
    buf_commit(out, capacity - room);
    return converted;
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
    if (length < 2 || (memcmp(bytes, "\xFF\xFE", 2) != 0 && memcmp(bytes, "\xFE\xFF", 2) != 0))
        buf_add(&text, bytes, length);
    else if (!decode_utf16(bytes, length, &text))
        return error_set(error, "%s: damaged UTF-16; save the file as UTF-8", script->name);
    normalize_line_ends(&text);

    const char *start = buf_text(&text);
    struct scanner scanner = {script->name, start, start, 1, error};
    size_t valid = utf8_valid_prefix(start, strlen(start));
    if (valid < text.length) {
        scanner.at += valid;
        return error_set(error, "%s:%d: this is not UTF-8 text; save the file as UTF-8",
                         script->name, current_line(&scanner));
    }
    while (*scanner.at)
        if (!skip_blanks(&scanner) || !scan_statement(arena, &scanner, script))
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
