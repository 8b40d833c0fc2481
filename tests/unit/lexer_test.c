#include <criterion/criterion.h>
#include <string.h>

#include "common/buf.h"
#include "common/lexer.h"
#include "tests/unit/server_scanner.h"

/* Every text of up to `more` pieces after what `sql` holds. */
static void compare_all(struct buf *sql, const char *const *pieces, int more)
{
    if (!server_agrees_with_lexer(buf_text(sql)))
        cr_assert_fail("they differ on <%s>", buf_text(sql));
    size_t length = sql->length;
    for (size_t i = 0; more && pieces[i]; i++) {
        buf_add_text(sql, pieces[i]);
        compare_all(sql, pieces, more - 1);
        buf_truncate(sql, length);
    }
}

#define COMPARE_ALL(most, ...)                                             \
    do {                                                                   \
        AUTO_BUF struct buf sql = {0};                                     \
        compare_all(&sql, (const char *const[]){__VA_ARGS__, NULL}, most); \
    } while (0)

Test(lexer, cuts_quotes_as_postgresql_does)
{
    COMPARE_ALL(4, "'", "'a'", "\"", "\\", "E", "b", "n", "U&", "\n", " ");
    COMPARE_ALL(5, "$", "$a$", "a", "1", "'", "é");
}

Test(lexer, cuts_numbers_as_postgresql_does)
{
    COMPARE_ALL(4, "0", "2", "_", ".", "e", "x", "b", "o", "-", "$");
}

Test(lexer, cuts_operators_and_comments_as_postgresql_does)
{
    COMPARE_ALL(4, "+", "-", "*", "/", "/*", "*/", "=", "?", ":", "\r");
}

Test(lexer, classes_every_byte_as_postgresql_does)
{
    for (int byte = 1; byte < 256; byte++) {
        const char piece[] = {(char)byte, '\0'};
        COMPARE_ALL(2, piece, "a", "1", "-", "'a'", "$");
    }
}

static void expect_tokens(const char *sql, const char *expected)
{
    AUTO_BUF struct buf got = {0};
    struct lexer lexer = lexer_over(sql, strlen(sql));
    for (struct lexeme lexeme; (lexeme = lexer_next(&lexer)).kind != LEXEME_END;)
        buf_printf(&got, "%.*s|", (int)lexeme.length, lexeme.text);
    cr_expect_str_eq(buf_text(&got), expected);
}

Test(lexer, continues_a_string_across_line_comments_only)
{
    expect_tokens("E'a' --'\n --\r'\\'' b", "E'a' --'\n --\r'\\''|b|");
    expect_tokens("E'a' /**/\n'\\' b", "E'a'|/**/|'\\'|b|");
    expect_tokens("'a' --'b'", "'a'|--'b'|");
}

Test(lexer, lets_no_name_follow_a_parameter)
{
    struct lexer lexer = lexer_over("$1a", 3);
    cr_expect_eq(lexer_next(&lexer).kind, LEXEME_MALFORMED);
    expect_tokens("$1$2 $1.a", "$1|$2|$1|.|a|");
}

Test(lexer, limits_an_operator_to_the_length_of_a_name)
{
    char sql[66] = "";
    for (size_t i = 0; i + 1 < sizeof sql; i++) {
        sql[i] = '@';
        cr_expect(server_agrees_with_lexer(sql), "%zu bytes", i + 1);
    }
}
