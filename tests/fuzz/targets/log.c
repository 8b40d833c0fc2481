/* A file of the audit log, through everything that `rowfence log` does with one. */
#include <fcntl.h>
#include <jansson.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audit/read/record.h"
#include "audit/read/verify.h"
#include "audit/report/listing.h"
#include "audit/report/summary_json.h"
#include "common/file.h"
#include "common/utf8.h"
#include "tests/fuzz/fuzz.h"

#define CHAIN "chain"

enum {
    CHUNK = 64 /* small, so that lines straddle reads */
};

static void store_file(int state, const uint8_t *data, size_t size)
{
    AUTO_CLOSE int file =
        openat(state, CHAIN "/000001.jsonl", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    const struct timespec long_ago[2] = {{1, 0}, {1, 0}};
    assert(file >= 0 && file_write_all(file, data, size) && ftruncate(file, (off_t)size) == 0 &&
           futimens(file, long_ago) == 0);
}

static void check_is_json(const char *text, size_t length)
{
    json_error_t error;
    json_auto_t *parsed = json_loadb(text, length, JSON_ALLOW_NUL, &error);
    assert(parsed || json_error_code(&error) == json_error_stack_overflow);
}

static void check_is_safe_to_print(const struct buf *text)
{
    for (size_t at = 0; at < text->length;) {
        uint32_t code_point = 0;
        size_t size = utf8_decode(text->data + at, text->length - at, &code_point);
        bool control = code_point < ' ' || (code_point >= 0x7f && code_point < 0xa0);
        assert(size && (!control || code_point == '\n' || code_point == '\t'));
        at += size;
    }
}

static void read_lines(int state, size_t size, struct screen *screen, struct summary *summary)
{
    struct lines lines;
    struct line line;
    AUTO_RECORD struct record record = {0};
    assert(lines_open(&lines, state, CHAIN, CHUNK));
    for (enum line_kind kind; (kind = lines_next(&lines, &line)) != LINE_END;) {
        assert(kind != LINE_FAILED);
        size -= line.length + (kind == LINE_WHOLE);
        if (!record_parse(line.text, line.length, &record))
            continue;
        check_is_safe_to_print(&(struct buf){(char *)line.text, .length = line.length});
        listing_add_record(screen, &record);
        summary_add(summary, &record);
    }
    lines_close(&lines);
    assert(size == 0);
}

static void ignore_torn(const char *chain, int64_t file, int64_t line, void *context)
{
    (void)chain, (void)file, (void)line, (void)context;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int state = open(fuzz_scratch_folder(), O_RDONLY | O_CLOEXEC);
    mkdirat(state, CHAIN, 0700);
    store_file(state, data, size);

    struct screen screen = {0};
    struct summary summary = {0};
    AUTO_BUF struct buf json = {0};
    read_lines(state, size, &screen, &summary);
    listing_add_summary(&screen, &summary);
    check_is_safe_to_print(&screen.out);
    summary_add_json(&summary, &json);
    check_is_json(json.data, json.length);
    summary_free(&summary);
    screen_free(&screen);

    AUTO_SEAL_KEY struct seal_key key = {0};
    seal_key_prepare(&key, (const unsigned char[SHA256_DIGEST_SIZE]){2});
    struct verification result =
        verify_chain(&(struct verifier){state, &key, ignore_torn, NULL}, CHAIN, NULL);
    assert(result.records == 0 && (result.fault || !memchr(data, '\n', size)));
    return 0;
}
