#include "policy/expression.h"

#include <ctype.h>
#include <strings.h>

#include "common/lexer.h"
#include "common/words.h"

struct reader {
    struct arena *arena;
    const struct catalog *catalog;
    struct policy_expression *expression;
    LIST_OF(struct lexeme) tokens; /* without comments, and with empty ones before and after */
    struct buf text;               /* since the last part */
    bool has_coalesce;
};

enum {
    MARGIN = 4
};

static const char *unquoted(struct arena *arena, struct lexeme token)
{
    bool is_quoted = token.kind != LEXEME_WORD;
    char *name = arena_alloc(arena, token.length + 1, 1);
    for (size_t at = is_quoted, length = 0; at + is_quoted < token.length; at++) {
        name[length++] = (char)(is_quoted ? token.text[at] : tolower((uint8_t)token.text[at]));
        at += is_quoted && token.text[at] == token.text[0];
    }
    return name;
}

static const char *name_of(struct arena *arena, struct lexeme token)
{
    return token.kind == LEXEME_WORD || (token.kind == LEXEME_QUOTED_NAME && token.text[0] == '"')
               ? unquoted(arena, token)
               : "";
}

static bool is_among(struct arena *arena, struct lexeme token, const char *words)
{
    return token.length && token.kind != LEXEME_QUOTED_NAME && !lexeme_is_literal(token) &&
           words_contain(words, token.kind == LEXEME_WORD
                                    ? unquoted(arena, token)
                                    : arena_copy(arena, token.text, token.length));
}

/* Returns what is wrong with the text, or NULL. */
static const char *split(struct reader *reader, const char *sql)
{
    struct lexer lexer = lexer_over(sql, strlen(sql));
    int depth = 0;
    for (size_t i = 0; i < MARGIN; i++)
        LIST_ADD(reader->arena, reader->tokens, (struct lexeme){"", 0, LEXEME_END});
    for (struct lexeme token; (token = lexer_next(&lexer)).kind != LEXEME_END;) {
        depth += lexeme_is(token, "(") - lexeme_is(token, ")");
        if (depth < 0 || token.kind >= LEXEME_STRAY || token.kind == LEXEME_PARAMETER ||
            lexeme_is(token, ";"))
            return arena_printf(reader->arena, "it is not one expression, at \"%.20s\"",
                                token.text);
        if (is_among(reader->arena, token, "select table values"))
            return "it cannot hold a subquery; use `through`, or call a stable function";
        if (token.kind != LEXEME_COMMENT)
            LIST_ADD(reader->arena, reader->tokens, token);
    }
    for (size_t i = 0; i < MARGIN; i++)
        LIST_ADD(reader->arena, reader->tokens, (struct lexeme){"", 0, LEXEME_END});
    return depth ? "a parenthesis is not closed" : NULL;
}

/* A word that names a column may here name a function, a type, a field or a part of a date. */
static const struct column *column_at(struct reader *reader, const struct lexeme *token)
{
    struct arena *arena = reader->arena;
    if (is_among(arena, token[1], "( . =>") || token[1].kind == LEXEME_STRING ||
        is_among(arena, token[-1], ". :: as collate at") || is_among(arena, *token, "end") ||
        (lexeme_is(token[-2], "extract") && lexeme_is(token[-1], "(")))
        return NULL;
    return relation_column(reader->expression->relation, name_of(arena, *token));
}

static void end_part(struct reader *reader, const struct column *column, const char *claim)
{
    struct policy_expression *expression = reader->expression;
    size_t place = 0;
    while (place < expression->columns.count && expression->columns.items[place] != column)
        place++;
    if (column && place == expression->columns.count)
        LIST_ADD(reader->arena, expression->columns, column);
    LIST_ADD(reader->arena, expression->parts,
             (struct expression_part){arena_strdup(reader->arena, buf_text(&reader->text)),
                                      column ? place + 1 : 0, claim});
    buf_truncate(&reader->text, 0);
}

static bool is_claim(const struct lexeme *token)
{
    return lexeme_is(token[0], "claim") && lexeme_is(token[1], "(") &&
           token[2].kind == LEXEME_STRING && lexeme_is(token[3], ")");
}

/* Floats are left out: to meet one a numeric is cast, which can overflow and quote it. */
static bool compares_totally(const struct catalog *catalog, oid id)
{
    const struct type *type = catalog_base_entry(catalog, id);
    if (!type || type->category == 'A')
        return type && compares_totally(catalog, type->element);
    return type->kind == 'e' ||
           (type->id < FIRST_USER_OID &&
            words_contain("bool int2 int4 int8 numeric text varchar bpchar name uuid date time "
                          "timestamp timestamptz interval inet jsonb",
                          type->name));
}

/*
 * Only a cast that is put straight on a constant or a claim reads no row. A claim's must also be
 * one that the planner computes, or a row would decide whether a bad claim fails.
 */
static bool is_plain_cast(struct arena *arena, const struct lexeme *cast)
{
    if (is_claim(cast - 4))
        return is_among(arena, cast[1],
                        "text varchar smallint int integer bigint int2 int4 int8 "
                        "numeric uuid bool boolean") &&
               !is_among(arena, cast[2], "[ . array");
    return cast[-1].kind == LEXEME_STRING &&
           !is_among(arena, cast[1], "float float4 float8 real double pg_catalog");
}

static bool is_plain(struct arena *arena, const struct lexeme *token)
{
    if (lexeme_is(*token, "::"))
        return is_plain_cast(arena, token);
    if (lexeme_is(*token, "-"))
        return lexeme_is_literal(token[1]) && is_among(arena, token[-1], "( , = <> != < <= > >=");
    /* A pattern fails only if it ends in its escape. */
    if (is_among(arena, *token, "like"))
        return token[1].kind == LEXEME_STRING && !memchr(token[1].text, '\\', token[1].length);
    bool names_type = lexeme_is(token[-1], "::") ||
                      (lexeme_is(token[-2], "::") && lexeme_is(token[0], ".")) ||
                      (lexeme_is(token[-3], "::") && lexeme_is(token[-1], "."));
    return lexeme_is_literal(*token) || names_type ||
           is_among(arena, *token,
                    "( ) , = <> != < <= > >= -> ? and or not is null true false in between any "
                    "distinct from coalesce now current_date current_timestamp");
}

static bool names_own_function(const struct reader *reader, const struct lexeme *token)
{
    const struct function *function =
        catalog_functions(reader->catalog, name_of(reader->arena, *token));
    while (function && (function->id < FIRST_USER_OID || function->extension))
        function = function->next_of_name;
    return function && lexeme_is(token[1], "(");
}

/* How many tokens it has, if they start here. In `phrase`, a lone quote stands for an offset. */
static size_t match(struct arena *arena, const struct lexeme *token, const char *phrase)
{
    size_t count = 0;
    for (size_t length; *phrase; phrase += length + (phrase[length] == ' '), count++) {
        length = strcspn(phrase, " ");
        const struct lexeme *next = token + count;
        if (*phrase == '\''
                ? next->kind != LEXEME_STRING || strspn(next->text, "'+-:0123456789") < next->length
                : !lexeme_is(*next, arena_copy(arena, phrase, length)))
            return 0;
    }
    return count;
}

/* What `localtimestamp` and `current_date` would be in a fixed zone. Neither reads a row. */
static size_t clock_length(struct arena *arena, const struct lexeme *token)
{
    size_t count = match(arena, token, "( now ( ) at time zone interval ' ) :: date");
    return count ? count : match(arena, token, "now ( ) at time zone interval '");
}

/* Returns how many tokens it has read. */
static size_t read_at(struct reader *reader, const struct lexeme *token)
{
    struct arena *arena = reader->arena;
    const struct relation *relation = reader->expression->relation;
    if (token[-1].length && token[-1].text + token[-1].length != token->text)
        buf_add_byte(&reader->text, ' ');
    if (is_claim(token)) {
        end_part(reader, NULL, unquoted(arena, token[2]));
        return 4;
    }
    size_t count = clock_length(arena, token);
    for (size_t i = 0; i < count; i++)
        buf_printf(&reader->text, "%s%.*s", i ? " " : "", (int)token[i].length, token[i].text);
    if (count)
        return count;
    bool is_qualified = strcmp(name_of(arena, *token), relation->name) == 0 &&
                        !lexeme_is(token[-1], ".") && lexeme_is(token[1], ".");
    const struct column *column = is_qualified ? relation_column(relation, name_of(arena, token[2]))
                                               : column_at(reader, token);
    if (column) {
        const struct lexeme *next = token + (is_qualified ? 3 : 1);
        bool is_null_test =
            lexeme_is(*next, "is") && lexeme_is(next[1 + lexeme_is(next[1], "not")], "null");
        reader->expression->is_plain &=
            column->generated != 'v' &&
            (is_null_test || compares_totally(reader->catalog, column->type));
        end_part(reader, column, NULL);
        return (size_t)(next - token);
    }
    reader->expression->is_plain &= is_plain(arena, token);
    reader->expression->calls_function |= names_own_function(reader, token);
    reader->has_coalesce |= lexeme_is(*token, "coalesce");
    buf_add(&reader->text, token->text, token->length);
    return 1;
}

struct policy_expression *expression_read(struct classifier *classifier,
                                          const struct relation *relation, const char *key,
                                          struct policy_name text, const struct column *masked)
{
    struct arena *arena = &classifier->catalog->arena;
    struct reader reader = {arena, classifier->catalog,
                            .expression = ARENA_NEW(arena, struct policy_expression)};
    *reader.expression = (struct policy_expression){
        .relation = relation,
        .origin = classifier_origin(classifier, text.line,
                                    arena_printf(arena, "tables: %s: %s", relation->name, key)),
        .type_sql = masked ? masked->type_sql : NULL,
        .is_plain = true};
    const char *problem = split(&reader, text.name);
    if (problem) {
        classifier_report(classifier, text.line, "tables: %s: %s: %s", relation->name, key,
                          problem);
        return NULL;
    }
    for (size_t at = MARGIN; at + MARGIN < reader.tokens.count;)
        at += read_at(&reader, &reader.tokens.items[at]);
    end_part(&reader, NULL, NULL);
    buf_free(&reader.text);
    /* In `coalesce(ends_on, now())` the column is cast, which fails for a date late enough. */
    for (size_t i = 0; reader.has_coalesce && i < reader.expression->columns.count; i++) {
        oid type = catalog_base_type(reader.catalog, reader.expression->columns.items[i]->type);
        reader.expression->is_plain &= type != TYPE_DATE && type != TYPE_TIMESTAMP;
    }
    LIST_ADD(arena, classifier->catalog->expressions, reader.expression);
    return reader.expression;
}

static bool is_only_words(const char *sql, const char *words)
{
    sql += strspn(sql, "() ");
    size_t length = strlen(words);
    return strncasecmp(sql, words, length) == 0 && !sql[length + strspn(sql + length, "() ")];
}

bool expression_is_null_test(const struct policy_expression *expression,
                             const struct column *column)
{
    const struct expression_part *parts = expression->parts.items;
    return expression->parts.count == 2 && parts[0].column &&
           expression->columns.items[0] == column && is_only_words(parts[0].sql, "") &&
           is_only_words(parts[1].sql, "is null");
}

const char *expression_sql(const struct dialect *dialect,
                           const struct policy_expression *expression, const char *const *values)
{
    if (expression->calls_function && dialect->note_call)
        dialect->note_call(dialect);
    const char *sql = "";
    for (size_t i = 0; i < expression->parts.count; i++) {
        const struct expression_part *part = &expression->parts.items[i];
        const char *value = part->claim ? dialect->claim(dialect, part->claim)
                                        : (part->column ? values[part->column - 1] : NULL);
        sql = value ? arena_printf(dialect->arena, "%s%s(%s)", sql, part->sql, value)
                    : arena_printf(dialect->arena, "%s%s", sql, part->sql);
    }
    return expression->type_sql
               ? arena_printf(dialect->arena, "CAST((%s) AS %s)", sql, expression->type_sql)
               : arena_printf(dialect->arena, "(%s)", sql);
}
