#include "prove/report.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "common/map.h"
#include "common/terminal.h"
#include "common/utf8.h"

#define INDENT "    "

enum {
    ROWS_SHOWN = 10,
    BRIEF_CHARACTERS = 70,
    VALUE_CHARACTERS = 200,
    TEXT_CHARACTERS = 2000,
};

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {"same", "refused", "inconclusive", "different"};
    return names[verdict];
}

struct finding *report_add(struct proof_report *report, const struct script *script,
                           const struct statement *statement)
{
    struct finding *finding = ARENA_NEW(report->arena, struct finding);
    finding->script = script;
    finding->statement = statement;
    LIST_ADD(report->arena, report->findings, finding);
    return finding;
}

void report_verdict(struct proof_report *report, struct finding *finding, enum verdict verdict,
                    const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    finding->verdict = verdict;
    finding->reason = arena_vprintf(report->arena, format, arguments);
    va_end(arguments);
}

void report_note(struct proof_report *report, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LIST_ADD(report->arena, report->notes, arena_vprintf(report->arena, format, arguments));
    va_end(arguments);
}

/* Counts a row as often as `set` has it more than `other` does. */
static struct extra_rows subtract(struct arena *arena, const struct row_set *set,
                                  const struct row_set *other)
{
    AUTO_ARENA struct arena counts = {0};
    struct map unmatched = {0};
    for (size_t i = 0; other && i < other->rows.count; i++) {
        const uint64_t *digest = &other->rows.items[i].digest;
        size_t *count = map_get(&unmatched, digest, sizeof *digest);
        if (!count) {
            count = ARENA_NEW(&counts, size_t);
            map_put(&unmatched, digest, sizeof *digest, count);
        }
        ++*count;
    }

    struct extra_rows extra = {0};
    for (size_t i = 0; i < set->rows.count; i++) {
        const struct row *row = &set->rows.items[i];
        size_t *count = map_get(&unmatched, &row->digest, sizeof row->digest);
        if (count && *count > 0) {
            --*count;
        } else if (extra.count++ < ROWS_SHOWN) {
            const char **values = arena_alloc(arena, set->columns.count + 1, sizeof *values);
            for (size_t k = 0; k < set->columns.count; k++)
                values[k] = row->values[k] ? arena_strdup(arena, row->values[k]) : NULL;
            LIST_ADD(arena, extra.shown, values);
        }
    }
    map_free(&unmatched, NULL);
    return extra;
}

static bool is_whole(const struct row_set *set)
{
    return !set || set->rows.count == set->row_count;
}

void report_rows(struct proof_report *report, struct finding *finding, const struct row_set *got,
                 const struct row_set *expected)
{
    finding->columns.count = 0;
    for (size_t i = 0; i < got->columns.count; i++)
        LIST_ADD(report->arena, finding->columns,
                 arena_strdup(report->arena, got->columns.items[i].name));
    /* Only a set that was kept whole can show that it lacks a row. */
    finding->only_shared = finding->only_private = (struct extra_rows){0};
    if (is_whole(expected))
        finding->only_shared = subtract(report->arena, got, expected);
    if (expected && is_whole(got))
        finding->only_private = subtract(report->arena, expected, got);
}

void add_printable(struct buf *out, const char *text, size_t most)
{
    static const char blanks[] = " \t\n";
    AUTO_BUF struct buf line = {0};
    for (const char *at = text; *at;) {
        size_t word = strcspn(at, blanks);
        size_t gap = strspn(at + word, blanks);
        terminal_add_text(&line, at, word);
        buf_add_text(&line, gap ? " " : "");
        at += word + gap;
    }
    size_t shown = utf8_offset(buf_text(&line), line.length, most);
    buf_add(out, buf_text(&line), shown);
    buf_add_text(out, shown < line.length ? "..." : "");
}

void report_progress(struct proof_report *report, const char *format, ...)
{
    if (!isatty(STDERR_FILENO))
        return;
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf line = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&text, format, arguments);
    va_end(arguments);
    add_printable(&line, buf_text(&text), BRIEF_CHARACTERS);
    fprintf(stderr, "\r\033[K%s", buf_text(&line));
    report->shows_progress = true;
}

void report_end_progress(struct proof_report *report)
{
    if (report->shows_progress)
        fputs("\r\033[K", stderr);
    report->shows_progress = false;
}

static void add_row(struct buf *out, const char *mark, const char *const *values, size_t count)
{
    buf_printf(out, INDENT "%s ", mark);
    for (size_t i = 0; i < count; i++) {
        buf_add_text(out, i ? " | " : "");
        add_printable(out, values[i] ? values[i] : "NULL", VALUE_CHARACTERS);
    }
    buf_add_byte(out, '\n');
}

static void add_extra_rows(struct buf *out, const struct finding *finding,
                           const struct extra_rows *rows, const char *mark, const char *side)
{
    if (rows->count == 0)
        return;
    buf_printf(out, INDENT "%" PRIu64 " row%s only on %s:\n", rows->count,
               rows->count == 1 ? "" : "s", side);
    add_row(out, " ", finding->columns.items, finding->columns.count);
    for (size_t i = 0; i < rows->shown.count; i++)
        add_row(out, mark, rows->shown.items[i], finding->columns.count);
    if (rows->count > rows->shown.count)
        buf_add_text(out, INDENT "  ...\n");
}

void finding_add_details(struct buf *out, const struct finding *finding)
{
    if (finding->reason) {
        buf_add_text(out, INDENT);
        add_printable(out, finding->reason, TEXT_CHARACTERS);
        buf_add_byte(out, '\n');
    }
    add_extra_rows(out, finding, &finding->only_shared, "+", "the shared database");
    add_extra_rows(out, finding, &finding->only_private, "-", "the private copy");
}

static void add_finding(struct buf *out, const struct finding *finding)
{
    bool differs = finding->verdict == VERDICT_DIFFERENT;
    buf_printf(out, "%-12s  ", differs ? "DIFFERENT" : verdict_name(finding->verdict));
    if (finding->statement->line) {
        add_printable(out, finding->script->name, TEXT_CHARACTERS);
        buf_printf(out, ":%d  ", finding->statement->line);
    }
    add_printable(out, finding->statement->sql, differs ? TEXT_CHARACTERS : BRIEF_CHARACTERS);
    buf_add_byte(out, '\n');
    finding_add_details(out, finding);
}

static void print(struct proof_report *report, const struct buf *text)
{
    report_end_progress(report);
    fputs(buf_text(text), stdout);
    fflush(stdout);
}

void report_flush(struct proof_report *report)
{
    if (report->options->json)
        return;
    AUTO_BUF struct buf text = {0};
    for (; report->printed < report->findings.count; report->printed++)
        add_finding(&text, report->findings.items[report->printed]);
    print(report, &text);
}

size_t report_count(const struct proof_report *report, enum verdict verdict)
{
    size_t count = 0;
    for (size_t i = 0; i < report->findings.count; i++)
        count += report->findings.items[i]->verdict == verdict;
    return count;
}

bool finding_fails(const struct proof_report *report, const struct finding *finding)
{
    if (finding->verdict == VERDICT_REFUSED && finding->statement->should_refuse)
        return false;
    return report->options->strict ? finding->verdict != VERDICT_SAME
                                   : finding->verdict == VERDICT_DIFFERENT;
}

bool report_is_empty(const struct proof_report *report)
{
    for (size_t i = 0; i < report->findings.count; i++) {
        const struct finding *finding = report->findings.items[i];
        if (finding_fails(report, finding) ||
            (finding->verdict == VERDICT_SAME && !finding->sqlstate))
            return false;
    }
    return true;
}

bool report_passed(const struct proof_report *report)
{
    for (size_t i = 0; i < report->findings.count; i++)
        if (finding_fails(report, report->findings.items[i]))
            return false;
    return !report_is_empty(report);
}

static void add_summary(struct buf *out, const struct proof_report *report)
{
    buf_add_byte(out, '\n');
    for (size_t i = 0; i < report->notes.count; i++) {
        add_printable(out, report->notes.items[i], TEXT_CHARACTERS);
        buf_add_byte(out, '\n');
    }
    size_t different = report_count(report, VERDICT_DIFFERENT);
    buf_printf(out, "%zu statement%s: %zu same, %zu refused, %zu inconclusive, %zu %s\n",
               report->findings.count, report->findings.count == 1 ? "" : "s",
               report_count(report, VERDICT_SAME), report_count(report, VERDICT_REFUSED),
               report_count(report, VERDICT_INCONCLUSIVE), different,
               different ? "DIFFERENT" : "different");
}

static bool write_junit(const struct proof_report *report, const char *path, struct error *error)
{
    AUTO_BUF struct buf xml = {0};
    report_add_junit(&xml, report);
    return file_write(path, 0666, &xml, error);
}

bool report_finish(struct proof_report *report, struct error *error)
{
    report_flush(report);
    AUTO_BUF struct buf text = {0};
    if (report->options->json)
        report_add_json(&text, report);
    else
        add_summary(&text, report);
    print(report, &text);
    return !report->options->junit_path || write_junit(report, report->options->junit_path, error);
}
