#include <criterion/criterion.h>

#include "common/percent.h"
#include "common/spelling.h"
#include "common/terminal.h"
#include "common/units.h"

Test(units, reads_durations_and_sizes)
{
    int64_t value;
    cr_assert(units_duration_ms("250ms", &value) && value == 250);
    cr_assert(units_duration_ms("5 min", &value) && value == 300000);
    cr_assert(units_duration_ms("400d", &value) && value == 34560000000);
    cr_assert(units_duration_ms("0", &value) && value == 0);
    cr_assert(units_size("512MB", &value) && value == 512 << 20);
    cr_assert(units_size("100", &value) && value == 100);
}

Test(units, refuses_the_ambiguous_and_the_huge)
{
    static const char *const durations[] = {
        "", "30", "-1s", "1.5h", "s", "1h30m", "9999999999999d", "99999999999999999999ms"};
    static const char *const sizes[] = {"", "MB", "-1", "1,5GB", "1M", "9999999999TB", "5 "};
    int64_t value;
    for (size_t i = 0; i < COUNT_OF(durations); i++)
        cr_assert_not(units_duration_ms(durations[i], &value), "%s", durations[i]);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        cr_assert_not(units_size(sizes[i], &value), "%s", sizes[i]);
}

Test(spelling, suggests_only_what_is_close)
{
    static const char *const words[] = {"listen", "limits", "tables", "tenant_column"};
    cr_assert_str_eq(spelling_nearest("lsiten", words, 4), "listen");
    cr_assert_str_eq(spelling_nearest("Tenant-Columns", words, 4), "tenant_column");
    cr_assert_null(spelling_nearest("colour", words, 4));
}

Test(percent, gives_back_every_byte_and_refuses_bad_escapes)
{
    char text[256] = "";
    for (int i = 1; i < 256; i++)
        text[i - 1] = (char)i;
    AUTO_BUF struct buf encoded = {0};
    AUTO_BUF struct buf decoded = {0};
    percent_encode(&encoded, text, "");
    cr_assert_null(strpbrk(encoded.data, " \n/@?&"));
    cr_assert(percent_decode(&decoded, encoded.data));
    cr_assert_str_eq(decoded.data, text);
    cr_assert_not(percent_decode(&decoded, "%00") || percent_decode(&decoded, "%4"));
}

Test(terminal, escapes_what_could_command_a_terminal)
{
    static const char text[] = "a\033[2J\xC2\x9B\xFF\r\n\t\xC3\xA9\r";
    AUTO_BUF struct buf out = {0};
    terminal_add_text(&out, text, sizeof text - 1);
    cr_assert_str_eq(out.data, "a\\x1B[2J\\u009B\\xFF\n\t\xC3\xA9\\x0D");
}
