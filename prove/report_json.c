#include <jansson.h>

#include "prove/report.h"

enum {
    JSON_FORMAT_VERSION = 1
};

static json_t *text_or_null(const char *text)
{
    if (!text)
        return json_null();
    json_t *string = json_string(text);
    if (string)
        return string;
    /* It is not UTF-8: a file's name, or a line of a binary COPY. */
    AUTO_BUF struct buf printable = {0};
    add_printable(&printable, text, SIZE_MAX);
    return json_string(buf_text(&printable));
}

static json_t *texts(const char *const *items, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, text_or_null(items[i]));
    return array;
}

static json_t *describe_rows(const struct extra_rows *rows, size_t width)
{
    json_t *shown = json_array();
    for (size_t i = 0; i < rows->shown.count; i++)
        json_array_append_new(shown, texts(rows->shown.items[i], width));
    return json_pack("{sI so}", "count", (json_int_t)rows->count, "rows", shown);
}

static json_t *describe_finding(const struct finding *finding)
{
    const struct statement *statement = finding->statement;
    json_t *object = json_pack(
        "{so so so ss so so}", "file", text_or_null(statement->line ? finding->script->name : NULL),
        "line", statement->line ? json_integer(statement->line) : json_null(), "sql",
        text_or_null(statement->sql), "verdict", verdict_name(finding->verdict), "reason",
        text_or_null(finding->reason), "sqlstate", text_or_null(finding->sqlstate));
    size_t width = finding->columns.count;
    if (finding->only_shared.count || finding->only_private.count) {
        json_object_set_new(object, "columns", texts(finding->columns.items, width));
        json_object_set_new(object, "only_shared", describe_rows(&finding->only_shared, width));
        json_object_set_new(object, "only_private", describe_rows(&finding->only_private, width));
    }
    return object;
}

void report_add_json(struct buf *out, const struct proof_report *report)
{
    json_t *counts = json_object();
    for (enum verdict verdict = 0; verdict < VERDICT_COUNT; verdict++)
        json_object_set_new(counts, verdict_name(verdict),
                            json_integer((json_int_t)report_count(report, verdict)));
    json_t *statements = json_array();
    for (size_t i = 0; i < report->findings.count; i++)
        json_array_append_new(statements, describe_finding(report->findings.items[i]));

    json_t *document = json_pack(
        "{si so sb so so so}", "version", JSON_FORMAT_VERSION, "tenant",
        text_or_null(report->options->tenant), "passed", report_passed(report), "counts", counts,
        "notes", texts(report->notes.items, report->notes.count), "statements", statements);
    AUTO_FREE char *text = json_dumps(document, JSON_INDENT(2));
    json_decref(document);
    buf_printf(out, "%s\n", text);
}
