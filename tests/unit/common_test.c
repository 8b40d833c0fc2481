#include <criterion/criterion.h>
#include <stdio.h>

#include "common/arena.h"
#include "common/cursor.h"
#include "common/map.h"
#include "common/quote.h"
#include "common/utf8.h"

Test(map, keeps_every_entry_while_it_grows_and_shrinks)
{
    static int values[1000];
    struct map map = {0};
    for (int i = 0; i < 1000; i++)
        cr_assert_null(map_put(&map, &i, sizeof i, &values[i]));
    for (struct map_walk walk = {0}; map_next(&map, &walk);) {
        if (((int *)walk.value - values) % 2)
            map_remove(&map, walk.key, walk.length);
    }
    for (int i = 0; i < 1000; i++)
        cr_assert_eq(map_get(&map, &i, sizeof i), i % 2 ? NULL : &values[i]);
    cr_assert_eq(map.count, 500);
    map_free(&map, NULL);
}

Test(arena, a_list_keeps_its_items_while_it_grows)
{
    AUTO_ARENA struct arena arena = {0};
    LIST_OF(size_t) list = {0};
    for (size_t i = 0; i < 5000; i++)
        LIST_ADD(&arena, list, i * 3);
    for (size_t i = 0; i < 5000; i++)
        cr_assert_eq(list.items[i], i * 3);
}

Test(cursor, a_short_read_fails_for_good)
{
    struct cursor cursor = cursor_over("\0\1ab", 4);
    cr_assert_eq(cursor_u16(&cursor), 1);
    cr_assert_str_eq(cursor_text(&cursor), "");
    cr_assert_eq(cursor_u8(&cursor), 0);
    cr_assert_not(cursor_done(&cursor));
}

Test(utf8, rejects_what_the_server_rejects)
{
    const char *malformed[] = {"a\xC0\xA7", "a\xED\xA0\x80", "a\xF4\x90\x80\x80", "a\xE6\x97"};
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        cr_assert_eq(utf8_valid_prefix(malformed[i], strlen(malformed[i])), 1);
    cr_assert_eq(utf8_valid_prefix("a日🐘", 8), 8);
    cr_assert_eq(utf8_offset("a日🐘", 8, 2), 4);
}

Test(quote, a_literal_is_ascii_and_cannot_end_early)
{
    AUTO_BUF struct buf out = {0};
    quote_literal(&out, "o'ñ\\🐘");
    cr_assert_str_eq(out.data, "E'o''\\u00F1\\u005C\\U0001F418'");
}
