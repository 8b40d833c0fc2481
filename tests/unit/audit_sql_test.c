/* Redaction, shapes, JSON and times: the parts of the audit log that touch no file. */
#include <criterion/criterion.h>
#include <jansson.h>

#include "audit/json.h"
#include "audit/read/record.h"
#include "audit/sql/redact.h"
#include "audit/sql/shape.h"
#include "audit/timestamp.h"

Test(audit_redact, replaces_every_kind_of_literal)
{
    static const char *const cases[][2] = {
        {"SELECT 'a''b', 12, 1.5e-3, .5, 0xFF, 1_000", "SELECT ?, ?, ?, ?, ?, ?"},
        {"SELECT E'a\\'b', b'01', X'ff', U&'d\\0061t', n'x'", "SELECT ?, ?, ?, ?, n?"},
        {"SELECT $$a'b$$, $t$ $$ $t$, $1, a$1", "SELECT ?, ?, $1, a$1"},
        {"SELECT t1.c2, \"it's 5\" FROM t1", "SELECT t1.c2, \"it's 5\" FROM t1"},
        {"SELECT 1 -- pin 1234\n, 2 /* a /* b */ c */ x", "SELECT ? /**/\n, ? /**/ x"},
        {"SELECT E'a'\n'b\\' c' AS d", "SELECT ? AS d"},
        {"x LIKE 'a' ESCAPE '\\' AND y", "x LIKE ? ESCAPE ? AND y"},
        {"SELECT date'2020-01-01', 'x'::text", "SELECT date?, ?::text"},
        /* Where the quotes cannot be trusted, everything that follows goes. */
        {"SELECT 'never closed, secret", "SELECT ?"},
        {"SELECT $x$ never closed", "SELECT ?"},
        {"SELECT \"never closed", "SELECT ?"},
        {"VALUES ('O'Brien', 'D'Arcy')", "VALUES (?"},
        {"VALUES ('the \\' secret \\' word')", "VALUES (?"},
        {"SELECT /* never closed 'x' secret", "SELECT /**/"},
    };
    AUTO_BUF struct buf out = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        redact_sql(cases[i][0], strlen(cases[i][0]), NULL, 0, &out);
        cr_expect_str_eq(buf_text(&out), cases[i][1]);
    }
}

Test(audit_redact, moves_the_added_spans)
{
    const char *sql = "SELECT 'long value' FROM (t ON id = 77) WHERE x AND id = 77";
    struct audit_span spans[] = {{25, 1}, {27, 12}, {47, 12}};
    AUTO_BUF struct buf out = {0};
    redact_sql(sql, strlen(sql), spans, COUNT_OF(spans), &out);
    const char *const expected[] = {"(", " ON id = ?)", " AND id = ?"};
    for (size_t i = 0; i < COUNT_OF(spans); i++) {
        AUTO_FREE char *added = xstrndup(out.data + spans[i].offset, spans[i].length);
        cr_expect_str_eq(added, expected[i]);
    }
}

Test(audit_redact, keeps_names_in_reasons_but_no_values)
{
    static const char *const cases[][3] = {
        {"SELECT * FROM Keys", "relation \"keys\" is out of reach", "relation \"keys\" ?"},
        {"SELECT 1 'my secret'", "syntax error at or near \"'my secret'\"",
         "syntax error at or near \"'?'\""},
        {"SELECT set_config('hunter', 'x', true)", "hunter is not a tenant's setting",
         "? is not a tenant's setting"},
        {"SELECT E'\\x61bc'::t", "bad value \"abc\" and 12", "bad value \"?\" ?"},
    };
    AUTO_BUF struct buf sql = {0};
    AUTO_BUF struct buf out = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        redact_sql(cases[i][0], strlen(cases[i][0]), NULL, 0, &sql);
        redact_reason(cases[i][1], cases[i][0], strlen(cases[i][0]), &sql, &out);
        cr_expect_str_eq(buf_text(&out), cases[i][2]);
    }
}

static bool have_one_shape(const char *left, const char *right)
{
    AUTO_BUF struct buf left_key = {0};
    AUTO_BUF struct buf right_key = {0};
    AUTO_BUF struct buf text = {0};
    shape_for_grouping(left, strlen(left), &left_key, &text);
    shape_for_grouping(right, strlen(right), &right_key, &text);
    return strcmp(buf_text(&left_key), buf_text(&right_key)) == 0;
}

Test(audit_shape, ignores_values_case_spacing_and_the_length_of_lists)
{
    cr_expect(
        have_one_shape("SELECT a FROM t WHERE b=1;", "select A\nfrom T /* x */ where b = $1"));
    cr_expect(have_one_shape("WHERE b = -1", "WHERE b = 'x'"));
    cr_expect(have_one_shape("WHERE b>=-1", "WHERE b>=-?"));
    cr_expect(have_one_shape("WHERE b = 5", "WHERE b = ?"));
    cr_expect(have_one_shape("a IN (1) AND b", "a IN (1, 2, 3) AND b"));
    cr_expect(have_one_shape("INSERT INTO t (a, b) VALUES (1, now()) RETURNING a",
                             "INSERT INTO t (a, b) VALUES (1, now()), (2, now()) RETURNING a"));
    cr_expect_not(have_one_shape("SELECT a FROM t_2023", "SELECT a FROM t_2024"));
    cr_expect_not(have_one_shape("SELECT \"A\"", "SELECT \"a\""));
    cr_expect_not(have_one_shape("SELECT a, a", "SELECT a"));
    cr_expect_not(have_one_shape("SELECT a - 1", "SELECT a 1"));

    AUTO_BUF struct buf key = {0};
    AUTO_BUF struct buf text = {0};
    const char *sql = " SELECT  x\n FROM t WHERE id IN (1,2, 3) AND y = 'z'";
    shape_for_grouping(sql, strlen(sql), &key, &text);
    cr_expect_str_eq(text.data, "SELECT x FROM t WHERE id IN (?, ...) AND y = ?");
}

/* Every byte at every place in a word, since the escaper takes eight at a time. */
Test(audit_json, is_read_back_by_jansson)
{
    AUTO_BUF struct buf json = {0};
    for (int byte = 0; byte < 256; byte++) {
        for (size_t at = 0; at < 17; at++) {
            char text[] = "abcdefghijklmnopq\xe2\x80\xa8\xf0\x9f\x98\x80";
            text[at] = (char)byte;
            buf_truncate(&json, 0);
            json_add_string(&json, text, sizeof text - 1);
            cr_assert_null(strstr(json.data, "\xe2\x80\xa8"));

            json_auto_t *theirs = json_loads(json.data, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
            cr_assert_not_null(theirs, "%s", json.data);
            if (byte < 0x80)
                cr_assert_arr_eq(json_string_value(theirs), text, sizeof text);
        }
    }
}

Test(audit_record, refuses_what_is_not_one)
{
#define START "{\"v\":1,\"time\":\"2026-01-31T09:30:00.000001Z\",\"type\":\"x\""
    static const char *const bad[] = {"",
                                      "{}",
                                      START,
                                      START "}x",
                                      START ",}",
                                      START ",\"a\":\"\x1b\"}",
                                      START ",\"a\":\"\\q\"}",
                                      START ",\"a\":\"\xff\"}",
                                      START ",\"a\":01}",
                                      START ",\"a\":[1,]}",
                                      START ",\"time\":5}",
                                      START ",\"a\":\"\xc2\x9b\"}",
                                      START "\r}"};
    AUTO_RECORD struct record record = {0};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_expect_not(record_parse(bad[i], strlen(bad[i]), &record), "%s", bad[i]);

    const char *good = START ", \"new\": {\"a\": [null, -1.5e3]}, \"sql\": \"\\ud83d\\ude00\"}";
    cr_assert(record_parse(good, strlen(good), &record));
    cr_expect_eq(record.time_us, INT64_C(1769851800000001));
    cr_expect_str_eq(record_text(&record, "sql"), "\xf0\x9f\x98\x80");
}

Test(audit_record, keeps_nuls_and_the_largest_integers)
{
#define VALUES "[\"a\\u0000\\u200b\",null,{\"hex\":\"00\"},-9223372036854775808]"
    const char *line = START ",\"rows\":9223372036854775807,\"parameters\":" VALUES "}";
    AUTO_RECORD struct record record = {0};
    AUTO_BUF struct buf values = {0};
    cr_assert(record_parse(line, strlen(line), &record));
    cr_expect_eq(record_count(&record, "rows"), INT64_MAX);
    record_add_value(&values, record_get(&record, "parameters"));
    cr_expect_str_eq(values.data, VALUES);
}

static int64_t parse_time(const char *text)
{
    int64_t time_us = 0;
    return timestamp_parse(text, strlen(text), &time_us) ? time_us : -1;
}

Test(audit_timestamp, reads_what_the_c_library_prints)
{
    struct timestamp timestamp = {0};
    for (int64_t time_us = 1; time_us < 200000 * DAY_US; time_us += 3 * DAY_US + 1234567891)
        cr_assert_eq(parse_time(timestamp_format(&timestamp, time_us)), time_us);
    cr_expect_eq(parse_time("2026-01-31T06:30-03:00"), parse_time("2026-01-31 09:30:00Z"));
    cr_expect_eq(parse_time("1970-01-02"), DAY_US);
    cr_expect_eq(parse_time("2026-02-29"), -1);
    cr_expect_eq(parse_time("2026-01-31T24:00"), -1);
    cr_expect_eq(parse_time("31/01/2026"), -1);
}
