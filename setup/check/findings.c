#include "setup/check/findings.h"

#include <jansson.h>
#include <string.h>

#include "common/terminal.h"
#include "common/utf8.h"

static const struct {
    const char *name;
    const char *color;
} severities[SEVERITY_COUNT] = {
    {"error", "\033[1;31m"},
    {"warning", "\033[1;33m"},
    {"note", "\033[1m"},
};

void findings_free(struct findings *report)
{
    arena_free(&report->arena);
}

bool findings_skips(const struct findings *report, const char *rule, const char *object)
{
    AUTO_FREE char *both = xasprintf("%s:%s", rule, object);
    for (size_t i = 0; i < report->skipped_count; i++)
        if (strcmp(report->skipped[i], rule) == 0 || strcmp(report->skipped[i], both) == 0)
            return true;
    return false;
}

static const char *keep(struct findings *report, const char *text)
{
    return arena_copy(&report->arena, text, utf8_valid_prefix(text, strlen(text)));
}

void findings_add(struct findings *report, enum severity severity, const char *rule,
                  const char *object, const char *problem, const char *remedy)
{
    if (findings_skips(report, rule, object))
        return;
    report->counts[severity]++;
    LIST_ADD(&report->arena, report->list,
             (struct finding){severity, keep(report, rule), keep(report, object),
                              keep(report, problem), keep(report, remedy), report->server});
}

static void print_finding(const struct finding *finding, bool color)
{
    AUTO_FREE char *text = xasprintf(
        "%s%s%s [%s]\n    %s\n    Fix: %s\n\n", finding->object, finding->server ? " on " : "",
        finding->server ? finding->server : "", finding->rule, finding->problem, finding->remedy);
    AUTO_BUF struct buf safe = {0};
    terminal_add_text(&safe, text, strlen(text));
    printf("%s%s:%s %s", color ? severities[finding->severity].color : "",
           severities[finding->severity].name, color ? "\033[0m" : "", safe.data);
}

void findings_print(const struct findings *report)
{
    bool color = terminal_has_color(stdout);
    for (enum severity severity = 0; severity < SEVERITY_COUNT; severity++)
        for (size_t i = 0; i < report->list.count; i++)
            if (report->list.items[i].severity == severity)
                print_finding(&report->list.items[i], color);
    for (enum severity severity = 0; severity < SEVERITY_COUNT; severity++)
        printf("%zu %s%s%s", report->counts[severity], severities[severity].name,
               report->counts[severity] == 1 ? "" : "s", severity == SEVERITY_NOTE ? ".\n" : ", ");
}

void findings_print_json(const struct findings *report)
{
    json_t *array = json_array();
    for (size_t i = 0; i < report->list.count; i++) {
        const struct finding *finding = &report->list.items[i];
        json_array_append_new(array,
                              json_pack("{ss ss ss ss ss ss?}", "severity",
                                        severities[finding->severity].name, "rule", finding->rule,
                                        "object", finding->object, "problem", finding->problem,
                                        "remedy", finding->remedy, "server", finding->server));
    }
    json_auto_t *root = json_pack("{so sI sI sI}", "findings", array, "errors",
                                  (json_int_t)report->counts[SEVERITY_ERROR], "warnings",
                                  (json_int_t)report->counts[SEVERITY_WARNING], "notes",
                                  (json_int_t)report->counts[SEVERITY_NOTE]);
    json_dumpf(root, stdout, JSON_COMPACT);
    putchar('\n');
}
