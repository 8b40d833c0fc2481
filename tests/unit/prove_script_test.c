#include <criterion/criterion.h>
#include <string.h>

#include "common/buf.h"
#include "prove/script.h"

/* Each statement as "LINE:SQL|", or the error. */
static void expect_bytes(const char *bytes, size_t length, const char *expected)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUF struct buf got = {0};
    struct script script = {.name = "f"};
    struct error error;
    if (!script_parse(&arena, bytes, length, &script, &error)) {
        cr_expect(strstr(error.message, expected), "got \"%s\"", error.message);
        return;
    }
    for (size_t i = 0; i < script.statements.count; i++) {
        const struct statement *statement = &script.statements.items[i];
        buf_printf(&got, "%d:%s|%s", statement->line, statement->sql,
                   statement->copy_data ? statement->copy_data : "");
    }
    cr_expect_str_eq(buf_text(&got), expected);
}

#define EXPECT(text, expected) expect_bytes(text, sizeof(text) - 1, expected)

Test(prove_script, reads_files_as_people_save_them)
{
    const char *plain = "2:SELECT 'a\nb'|4:SELECT 2|";
    EXPECT("-- x;\nSELECT 'a\nb';\nSELECT 2;\n", plain);
    EXPECT("\xEF\xBB\xBF-- x;\r\nSELECT 'a\r\nb';\r\nSELECT 2", plain);
    EXPECT("-- x;\rSELECT 'a\rb' ;;\rSELECT 2 -- end", plain);
    EXPECT("/* /* ; */ ' */\nSELECT 'a\nb';\n\xEF\xBB\xBFSELECT 2;\x1A", plain);
    EXPECT("", "");
}

Test(prove_script, splits_only_outside_quotes)
{
    EXPECT("a ';''' \";\"\"\"; b", "1:a ';''' \";\"\"\"|1:b|");
    EXPECT("a E'\\';' '\\'; b", "1:a E'\\';' '\\'|1:b|");
    EXPECT("a E'b'\n'\\';'; c", "1:a E'b'\n'\\';'|2:c|");
    EXPECT("a $$;$$ $x$ $$; $x$ $1; b$c$; d", "1:a $$;$$ $x$ $$; $x$ $1|1:b$c$|1:d|");
    EXPECT("COPY t FROM stdin;\n1\t\\N;'\n\\.\nb", "1:COPY t FROM stdin|1\t\\N;'\n4:b|");
    EXPECT("COPY t FROM stdin;\n1\n\\. \t\nb", "1:COPY t FROM stdin|1\n4:b|");
}

Test(prove_script, names_the_line_of_a_fault)
{
    EXPECT("a;\nb \\gset\n", "f:2: \\gset is a psql command");
    EXPECT("a;\n\n'b;\n", "f:3: the string that starts here is never closed");
    EXPECT("a;\n/* b", "f:2: the comment");
    EXPECT("a;\nSELECT\xC2\xA0x", "f:2: PostgreSQL takes a no-break space");
    EXPECT("a $$ b", "f:1: the dollar-quoted string");
    EXPECT("a;\n'caf\xE9'", "f:2: this is not UTF-8");
    EXPECT("\xFF\xFEx\0;\0\r\0\n\0\xE9\0", "f:1: this is not UTF-8");
    EXPECT("a;\nb\0c", "f:2: this is not UTF-8");
}

Test(prove_script, recognizes_whatever_ends_a_transaction)
{
    const char *text = "COMMIT; /* x */ end work; Abort; ROLLBACK AND CHAIN;"
                       "PREPARE--\nTRANSACTION 'x'; ROLLBACK WORK TO a";
    AUTO_ARENA struct arena arena = {0};
    struct script script = {.name = "f"};
    struct error error;
    cr_assert(script_parse(&arena, text, strlen(text), &script, &error));
    cr_assert_eq(script.statements.count, 6);
    for (size_t i = 0; i < 5; i++)
        cr_expect_eq(script.statements.items[i].kind, STATEMENT_END);
    cr_expect(script.statements.items[3].chains);
    cr_expect_eq(script.statements.items[5].kind, STATEMENT_CONTROL);
}
