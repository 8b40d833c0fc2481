#include <string.h>

#include "prove/report.h"

enum {
    NAME_CHARACTERS = 200
};

/* The text must have passed through add_printable(). */
static void add_escaped(struct buf *out, const char *text)
{
    for (; *text; text++) {
        if (*text == '&' || *text == '<' || *text == '>' || *text == '"')
            buf_printf(out, "&#%d;", *text);
        else
            buf_add_byte(out, *text);
        /* XML has no U+FFFE or U+FFFF, so they become U+FFFD. */
        if (out->length >= 3 && memcmp(out->data + out->length - 3, "\xEF\xBF", 2) == 0 &&
            (uint8_t)*text >= 0xBE)
            out->data[out->length - 1] = '\xBD';
    }
}

static void add_text(struct buf *out, const char *text, size_t most)
{
    AUTO_BUF struct buf printable = {0};
    add_printable(&printable, text, most);
    add_escaped(out, buf_text(&printable));
}

static bool is_skipped(const struct proof_report *report, const struct finding *finding)
{
    bool as_expected = finding->verdict == VERDICT_SAME ||
                       (finding->verdict == VERDICT_REFUSED && finding->statement->should_refuse);
    return !as_expected && !finding_fails(report, finding);
}

static void add_case(struct buf *out, const struct proof_report *report,
                     const struct finding *finding)
{
    buf_add_text(out, "    <testcase classname=\"");
    add_text(out, finding->script->name, SIZE_MAX);
    buf_add_text(out, "\" name=\"");
    if (finding->statement->line)
        buf_printf(out, "line %d: ", finding->statement->line);
    add_text(out, finding->statement->sql, NAME_CHARACTERS);
    buf_add_text(out, "\">");

    bool fails = finding_fails(report, finding);
    if (fails || is_skipped(report, finding)) {
        const char *element = fails ? "failure" : "skipped";
        AUTO_BUF struct buf details = {0};
        finding_add_details(&details, finding);
        buf_printf(out, "<%s message=\"%s: ", element, verdict_name(finding->verdict));
        add_text(out, finding->reason, NAME_CHARACTERS);
        buf_add_text(out, "\">");
        add_escaped(out, buf_text(&details));
        buf_printf(out, "</%s>", element);
    }
    buf_add_text(out, "</testcase>\n");
}

void report_add_junit(struct buf *out, const struct proof_report *report)
{
    size_t failures = 0;
    size_t skipped = 0;
    for (size_t i = 0; i < report->findings.count; i++) {
        failures += finding_fails(report, report->findings.items[i]);
        skipped += is_skipped(report, report->findings.items[i]);
    }
    buf_add_text(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
                      "  <testsuite name=\"rowfence prove, tenant ");
    add_text(out, report->options->tenant, SIZE_MAX);
    buf_printf(out, "\" tests=\"%zu\" failures=\"%zu\" errors=\"0\" skipped=\"%zu\">\n",
               report->findings.count, failures, skipped);
    for (size_t i = 0; i < report->findings.count; i++)
        add_case(out, report, report->findings.items[i]);
    buf_add_text(out, "    <system-out>");
    for (size_t i = 0; i < report->notes.count; i++) {
        add_text(out, report->notes.items[i], SIZE_MAX);
        buf_add_byte(out, '\n');
    }
    buf_add_text(out, "</system-out>\n  </testsuite>\n</testsuites>\n");
}
