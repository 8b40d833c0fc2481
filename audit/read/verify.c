#include "audit/read/verify.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/file.h"

enum {
    READ_CHUNK = 256 * 1024,
    LONGEST_STAND_IN = 1024,
};

const char *const fault_names[FAULT_UNREADABLE + 1] = {
    [FAULT_NONE] = "none",         [FAULT_CHANGED] = "changed",
    [FAULT_REMOVED] = "removed",   [FAULT_REORDERED] = "reordered",
    [FAULT_INSERTED] = "inserted", [FAULT_UNREADABLE] = "unreadable",
};

bool verify_start(const struct seal_key *key, const struct lines *lines, struct chain_link *last)
{
    *last = seal_origin(key, lines->chain);
    if (!lines->files.expired)
        return true;
    AUTO_FREE char *path = layout_file(lines->chain, lines->files.expired, LAYOUT_EXPIRED);
    AUTO_CLOSE int file = openat(lines->state, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    AUTO_BUF struct buf stored = {0};
    AUTO_BUF struct buf expected = {0};
    struct error ignored;
    if (file < 0 || !file_read_descriptor(file, path, LONGEST_STAND_IN, &stored, &ignored) ||
        !stored.length || !seal_read_link(stored.data, stored.length - 1, last))
        return false;
    seal_add_expiry(key, lines->chain, last, &expected);
    return stored.length == expected.length &&
           memcmp(stored.data, expected.data, stored.length) == 0;
}

bool verify_step(const struct seal_key *key, const struct line *line, struct chain_link *last)
{
    return seal_follows(key, &last->seal, line->text, line->length) &&
           seal_read_link(line->text, line->length, last);
}

PRINTF_LIKE(4, 5)
static void set_fault(struct verification *result, enum fault fault, int64_t seq,
                      const char *format, ...)
{
    result->fault = fault;
    result->seq = seq;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result->message, sizeof result->message, format, arguments);
    va_end(arguments);
}

static void set_removed(struct verification *result, int64_t first, int64_t last)
{
    if (first == last)
        set_fault(result, FAULT_REMOVED, first, "record %" PRId64 " was removed", first);
    else
        set_fault(result, FAULT_REMOVED, first, "records %" PRId64 " to %" PRId64 " were removed",
                  first, last);
}

/* What the rest of a chain says about a line that does not follow. */
struct sequel {
    int64_t next_seq;  /* of the very next line */
    bool has_expected; /* the record that should have come is there, intact */
};

static struct sequel read_sequel(const struct seal_key *key, struct lines *lines,
                                 const struct chain_link *last)
{
    struct sequel sequel = {0};
    struct line line;
    struct chain_link link;
    for (enum line_kind kind; !sequel.has_expected &&
                              (kind = lines_next(lines, &line)) != LINE_END &&
                              kind != LINE_FAILED;) {
        if (kind != LINE_WHOLE || !seal_read_link(line.text, line.length, &link))
            continue;
        sequel.next_seq = sequel.next_seq ? sequel.next_seq : link.seq;
        sequel.has_expected =
            link.seq == last->seq + 1 && seal_follows(key, &last->seal, line.text, line.length);
    }
    return sequel;
}

static void diagnose(const struct seal_key *key, struct lines *lines, const struct line *line,
                     struct verification *result)
{
    int64_t expected = result->last.seq + 1;
    struct chain_link found = {0};
    bool has_link = seal_read_link(line->text, line->length, &found);
    struct sequel sequel = read_sequel(key, lines, &result->last);

    if (sequel.has_expected && found.seq > expected)
        set_fault(result, FAULT_REORDERED, expected,
                  "record %" PRId64 " was reordered: record %" PRId64 " stands in its place",
                  expected, found.seq);
    else if (sequel.has_expected || (has_link && found.seq < expected && !sequel.next_seq))
        set_fault(result, FAULT_INSERTED, expected, "a line was inserted before record %" PRId64,
                  expected);
    else if (found.seq > expected && sequel.next_seq != expected + 1)
        set_removed(result, expected, found.seq - 1);
    else
        set_fault(result, FAULT_CHANGED, expected, "record %" PRId64 " was changed%s", expected,
                  expected == 1 ? ", or belongs to another chain or key" : "");
}

static bool contradicts(const struct chain_link *checkpoint, const struct chain_link *link)
{
    return checkpoint && checkpoint->seq == link->seq &&
           memcmp(checkpoint->seal.hex, link->seal.hex, SEAL_LENGTH) != 0;
}

static void walk(const struct verifier *verifier, struct lines *lines,
                 const struct chain_link *checkpoint, struct verification *result)
{
    struct line line;
    for (enum line_kind kind; !result->fault && (kind = lines_next(lines, &line)) != LINE_END;) {
        result->file = lines->number;
        result->line = lines->line_number;
        if (kind == LINE_FAILED) {
            set_fault(result, FAULT_UNREADABLE, result->last.seq + 1, "%s", strerror(errno));
        } else if (kind == LINE_TORN) {
            result->torn_lines++;
            verifier->on_torn(lines->chain, result->file, result->line, verifier->context);
        } else if (!verify_step(verifier->key, &line, &result->last)) {
            diagnose(verifier->key, lines, &line, result);
        } else if (contradicts(checkpoint, &result->last)) {
            set_fault(result, FAULT_CHANGED, result->last.seq,
                      "record %" PRId64 ", or one before it, was changed since the checkpoint",
                      result->last.seq);
        } else {
            result->records++;
        }
    }
    if (!result->fault && checkpoint && checkpoint->seq > result->last.seq) {
        result->line++;
        set_removed(result, result->last.seq + 1, checkpoint->seq);
    }
}

struct verification verify_chain(const struct verifier *verifier, const char *chain,
                                 const struct chain_link *checkpoint)
{
    struct verification result = {0};
    struct lines lines;
    if (!lines_open(&lines, verifier->state, chain, READ_CHUNK))
        set_fault(&result, FAULT_UNREADABLE, 1, "%s", strerror(errno));
    else if (!verify_start(verifier->key, &lines, &result.last))
        set_fault(&result, FAULT_CHANGED, 1, "the note of expired records was changed");
    else
        walk(verifier, &lines, checkpoint, &result);
    lines_close(&lines);

    /* Retention may have taken a file from under us. */
    struct chain_files now;
    if (result.fault && result.fault != FAULT_UNREADABLE &&
        layout_scan_chain(verifier->state, chain, 0, &now) && now.expired > lines.files.expired)
        return verify_chain(verifier, chain, checkpoint);
    return result;
}
