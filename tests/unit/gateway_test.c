#include <arpa/inet.h>
#include <criterion/criterion.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "gateway/address.h"
#include "gateway/rate.h"
#include "gateway/request.h"
#include "gateway/scrubber.h"
#include "gateway/template.h"

static bool is_public(const char *text)
{
    struct sockaddr_in v4 = {.sin_family = AF_INET};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6};
    if (inet_pton(AF_INET, text, &v4.sin_addr) == 1)
        return address_is_public((struct sockaddr *)&v4);
    cr_assert_eq(inet_pton(AF_INET6, text, &v6.sin6_addr), 1, "%s", text);
    return address_is_public((struct sockaddr *)&v6);
}

Test(gateway_address, only_the_internet_is_public)
{
    static const char *const closed[] = {"0.0.0.0",
                                         "127.0.0.1",
                                         "127.255.255.255",
                                         "10.0.0.1",
                                         "172.16.0.0",
                                         "172.31.255.255",
                                         "192.168.1.1",
                                         "169.254.169.254",
                                         "100.64.0.0",
                                         "100.127.255.255",
                                         "168.63.129.16",
                                         "192.0.0.192",
                                         "198.19.0.1",
                                         "224.0.0.1",
                                         "255.255.255.255",
                                         "::",
                                         "::1",
                                         "fe80::1",
                                         "fc00::1",
                                         "fd00:ec2::254",
                                         "fec0::1",
                                         "ff02::1",
                                         "::ffff:127.0.0.1",
                                         "::ffff:10.0.0.1",
                                         "::10.0.0.1",
                                         "64:ff9b::a9fe:a9fe",
                                         "64:ff9b:1::1",
                                         "2002:7f00:1::",
                                         "2001::1",
                                         "2001:db8::1"};
    static const char *const open[] = {"1.0.0.0",         "9.255.255.255",   "11.0.0.0",
                                       "100.63.255.255",  "100.128.0.0",     "128.0.0.0",
                                       "169.253.255.255", "172.15.255.255",  "172.32.0.0",
                                       "192.169.0.0",     "223.255.255.255", "2001:200::1",
                                       "2600::1",         "::ffff:11.0.0.1", "64:ff9b::b00:1"};
    for (size_t i = 0; i < COUNT_OF(closed); i++)
        cr_expect_not(is_public(closed[i]), "%s", closed[i]);
    for (size_t i = 0; i < COUNT_OF(open); i++)
        cr_expect(is_public(open[i]), "%s", open[i]);
    cr_expect_not(address_is_public(&(struct sockaddr){.sa_family = AF_UNIX}));
}

Test(gateway_url, paths_have_one_spelling_or_are_refused)
{
    static const char *const cases[][2] = {{"/", "/"},
                                           {"/a/./b/../c", "/a/c"},
                                           {"/a/..", "/"},
                                           {"/../../a", "/a"},
                                           {"/a/b/.", "/a/b/"},
                                           {"/a//../b", "/a/b"},
                                           {"/a/%2e%2E/b", "/b"},
                                           {"/%41%7e", "/A~"},
                                           {"/a%2fb", "/a%2Fb"},
                                           {"/a\\b\"", "/a%5Cb%22"},
                                           {"/caf\xc3\xa9", "/caf%C3%A9"},
                                           {"/100%25", "/100%25"},
                                           {"/a..b/..c/v1...v2", "/a..b/..c/v1...v2"},
                                           {"/a;b=c/d:e@f", "/a;b=c/d:e@f"},
                                           {"", NULL},
                                           {"a", NULL},
                                           {"/%", NULL},
                                           {"/%4", NULL},
                                           {"/%u002e", NULL},
                                           {"/%00", NULL},
                                           {"/%0d%0a", NULL},
                                           {"/a/..%2fb", NULL},
                                           {"/a%2f..", NULL},
                                           {"/a/..%5cb", NULL},
                                           {"/a/..;x/b", NULL},
                                           {"/a/..%20/b", NULL},
                                           {"/a/.../b", NULL},
                                           {"/a/%252e%252e/b", NULL},
                                           {"/a/%25%32%65./b", NULL},
                                           {"/a/%c0%ae%c0%ae/b", NULL},
                                           {"/a/%ef%bc%8e%ef%bc%8e/b", NULL},
                                           {"/a/..%3f", NULL},
                                           {"/%25252525252e", NULL}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_BUF struct buf out = {0};
        struct error error;
        bool good = url_normalise_path(cases[i][0], strlen(cases[i][0]), &out, &error);
        cr_expect_eq(good, cases[i][1] != NULL, "%s", cases[i][0]);
        if (good && cases[i][1])
            cr_expect_str_eq(buf_text(&out), cases[i][1]);
    }
}

Test(gateway_url, a_prefix_ends_at_a_segment)
{
    cr_expect(url_path_within("/v1", "/v1"));
    cr_expect(url_path_within("/v1/x", "/v1"));
    cr_expect(url_path_within("/v1/x", "/"));
    cr_expect_not(url_path_within("/v10", "/v1"));
    cr_expect_not(url_path_within("/v1", "/v1/"));
    cr_expect_not(url_path_within("/v1", ""));
}

/* Feeds the text `step` bytes at a time. `rest` is what was left for the next request. */
static enum fault_rule feed(struct http_request *request, const char *text, size_t step,
                            struct buf *rest)
{
    struct fault fault = {0};
    for (size_t at = 0; at < strlen(text); at += step) {
        buf_add(rest, text + at, strnlen(text + at, step));
        if (!request_read_head(request, rest, &fault) ||
            (request_has_head(request) && !request_read_body(request, rest, 10, &fault)))
            break;
    }
    return fault.rule;
}

#define POST "POST / HTTP/1.1\r\nHost: a\r\n"
#define CHUNKED POST "Transfer-Encoding: chunked\r\n\r\n"

Test(gateway_request, reads_the_same_however_the_bytes_arrive)
{
    static const char *const texts[] = {POST "content-length:  5 \r\n\r\nhelloNEXT", CHUNKED
                                        "2\r\nhe\r\n003;a=b\r\nllo\r\n0\r\nTrailer: x\r\n\r\nNEXT"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        for (size_t step = 1; step <= strlen(texts[i]); step++) {
            CLEANUP(request_free) struct http_request request = {0};
            AUTO_BUF struct buf rest = {0};
            cr_assert_eq(feed(&request, texts[i], step, &rest), FAULT_NONE);
            cr_assert(request_is_whole(&request));
            cr_assert_str_eq(buf_text(&request.body), "hello");
            cr_assert_str_eq(buf_text(&rest), "NEXT");
            cr_assert_eq(request.headers.count, 2);
        }
    }
}

Test(gateway_request, refuses_what_two_readers_could_read_differently)
{
    static const char *const texts[] = {
        "GET /\r\n",
        "GET  / HTTP/1.1\r\n",
        "GET / HTTP/2.0\r\n",
        "GET / HTTP/1.1\n",
        "GET / HTTP/1.1\r\n\r\n",
        "GET /#x HTTP/1.1\r\nHost: a\r\n\r\n",
        "GET * HTTP/1.1\r\nHost: a\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: a:99999\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: a/b\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: a..\r\n\r\n",
        "POST / HTTP/1.0\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n",
        POST "Host: a\r\n\r\n",
        POST "A: b\r\n c\r\n",
        POST "A : b\r\n",
        POST ": b\r\n",
        POST "A: b\rC: d\r\n",
        POST "Content-Length: +1\r\n\r\n",
        POST "Content-Length:\r\n\r\n",
        POST "Content-Length: 1, 1\r\n\r\n",
        POST "Content-Length: 0a\r\n\r\n",
        POST "Content-Length: 18446744073709551617\r\n\r\n",
        POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\n",
        POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        POST "Transfer-Encoding: gzip, chunked\r\n\r\n",
        CHUNKED "0x1\r\n",
        CHUNKED "-1\r\n",
        CHUNKED "\r\n",
        CHUNKED "1\na",
        CHUNKED "1\r\nab\r\n",
        CHUNKED "10000000000000001\r\n"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        CLEANUP(request_free) struct http_request request = {0};
        AUTO_BUF struct buf rest = {0};
        cr_expect_eq(feed(&request, texts[i], 1, &rest), FAULT_REQUEST, "%s", texts[i]);
    }
}

Test(gateway_scrubber, hides_every_occurrence_wherever_the_stream_is_cut)
{
    static const char *const cases[][3] = {
        {"s3cret", "a s3cret\ns3crets3cret s3cre", "a [redacted]\n[redacted][redacted] s3cre"},
        {"abcab", "abcabcab!", "[redacted]!"},
        {"a/b\"<", "a\\/b\\\"< a/b\\\"\\u003c a%2Fb%22%3C", "[redacted] [redacted] [redacted]"},
        {"Token 12345678", "Token 12345678, 12345678, Token", "[redacted], [redacted], Token"},
        {"123456789", "MTIzNDU2Nzg5 eDEyMzQ1Njc4OQ== eHgxMjM0NTY3ODk=",
         "[redacted] eD[redacted]Q== eHg[redacted]k="}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(scrubber_free) struct scrubber scrubber = {0};
        scrubber_learn(&scrubber, cases[i][0]);
        const char *text = cases[i][1];
        for (size_t cut = 0; cut <= strlen(text); cut++) {
            AUTO_BUF struct buf held = {0};
            AUTO_BUF struct buf out = {0};
            scrubber_pass_lines(&scrubber, &held, text, cut, &out);
            scrubber_pass_lines(&scrubber, &held, text + cut, strlen(text + cut), &out);
            scrubber_copy(&scrubber, buf_text(&held), held.length, &out);
            cr_assert_str_eq(buf_text(&out), cases[i][2]);
        }
    }
}

Test(gateway_template, takes_only_plain_tenants)
{
    static const char *const plain[] = {"7", "acme-eu_1", "a.b@c.example", "s\xc3\xa3o"};
    static const char *const unfit[] = {"",      ".",   "..",  "a..b",    "a/b", "-rf",
                                        "@file", "a b", "a;b", "$a",      "a'",  "a\n",
                                        "a%2f",  "a*",  "~a",  "{tenant}"};
    AUTO_BUF struct buf out = {0};
    struct error error;
    for (size_t i = 0; i < COUNT_OF(unfit); i++)
        cr_expect_not(template_fill_tenant(&out, "{tenant}", unfit[i], &error), "%s", unfit[i]);
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        cr_expect(template_fill_tenant(&out, "{tenant}/", plain[i], &error));
    cr_expect(template_fill_tenant(&out, "fixed", "any / thing", &error));
    cr_expect_str_eq(buf_text(&out), "7/acme-eu_1/a.b@c.example/s\xc3\xa3o/fixed");
}

static int64_t pretended_us;

static int64_t pretended_clock(void)
{
    return pretended_us;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

Test(gateway_rate, no_window_holds_more_calls_than_allowed)
{
    char folder[] = "/tmp/rowfence-rate-XXXXXX";
    cr_assert_not_null(mkdtemp(folder));
    const struct api api = {.name = "crm", .rate_calls = 2, .rate_window_ms = 60000};
    /* The second of each call, and the wait that it is told. At the end the clock is set back. */
    static const int steps[][2] = {{100, 0},  {150, 0}, {151, 9}, {159, 1}, {160, 0},
                                   {161, 49}, {210, 0}, {211, 9}, {10, 0}};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        pretended_us = steps[i][0] * INT64_C(1000000);
        int64_t wait_us = -1;
        struct error error;
        cr_expect(rate_take(folder, &api, "../7", pretended_clock, &wait_us, &error));
        cr_expect_eq(wait_us, steps[i][1] * INT64_C(1000000), "at second %d", steps[i][0]);
    }
    cr_assert_eq(nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
}
