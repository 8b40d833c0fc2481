#include "setup/check/report.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "common/terminal.h"
#include "common/utf8.h"
#include "setup/check/rules.h"
#include "setup/spell.h"

enum {
    SCREEN_WIDTH = 80,
    SCREEN_HEIGHT = 24,
    SECTION_NOTES = IMPACT_COUNT,
};

static const char *const severities[] = {"error", "warning", "note"};
static const char *const colors[] = {"\033[1;31m", "\033[1;33m", "\033[1m"};
static const char *const impacts[] = {"leaks", "fails", "slows"};
static const char *const sections[] = {"Can leak", "Does not work", "Slow", "Notes"};

/* The findings of one rule and severity. */
struct group {
    const struct finding *findings;
    size_t count;
    enum detail {
        DETAIL_NAME,
        DETAIL_OBJECTS,
        DETAIL_ALL,
    } detail;
};

struct page {
    struct findings *report;
    LIST_OF(struct group) groups;
    bool has_color;
    struct buf text;
    size_t height; /* on a screen that wraps long lines */
};

static int section_of(const struct finding *finding)
{
    return finding->severity == SEVERITY_NOTE ? SECTION_NOTES
                                              : (int)check_rule_find(finding->rule)->impact;
}

static int compare_groups(const struct finding *a, const struct finding *b)
{
    int order = section_of(a) - section_of(b);
    order = order ? order : (int)a->severity - (int)b->severity;
    order = order ? order : (int)(check_rule_find(a->rule) - check_rule_find(b->rule));
    return order ? order : strcmp(a->rule, b->rule);
}

static int most_urgent_first(const void *left, const void *right)
{
    const struct finding *a = left;
    const struct finding *b = right;
    int order = compare_groups(a, b);
    order = order ? order : strverscmp(a->server ? a->server : "", b->server ? b->server : "");
    order = order ? order : strcmp(a->object, b->object);
    return order ? order : strcmp(a->problem, b->problem);
}

static void sort(struct findings *report)
{
    if (report->list.count)
        qsort(report->list.items, report->list.count, sizeof *report->list.items,
              most_urgent_first);
}

static size_t width_of(const char *text)
{
    return utf8_count(text, strlen(text));
}

static const char *harmless(struct arena *arena, const char *text)
{
    AUTO_BUF struct buf safe = {0};
    terminal_add_text(&safe, text, strlen(text));
    for (char *at = safe.data; at && (at = strpbrk(at, "\n\t"));)
        *at = ' ';
    return arena_strdup(arena, buf_text(&safe));
}

static void add_line(struct page *page, const char *color, const char *text)
{
    bool is_colored = color && page->has_color;
    buf_printf(&page->text, "%s%s%s\n", is_colored ? color : "", text, is_colored ? "\033[0m" : "");
    page->height += *text ? (width_of(text) + SCREEN_WIDTH - 1) / SCREEN_WIDTH : 1;
}

static const char *place_of(struct arena *arena, const struct finding *finding)
{
    return harmless(arena, finding->server
                               ? arena_printf(arena, "%s on %s", finding->object, finding->server)
                               : finding->object);
}

static const char *remedy_text(struct arena *arena, struct remedy remedy)
{
    AUTO_BUF struct buf text = {0};
    buf_add_text(&text, remedy.advice ? remedy.advice : "");
    if (remedy.sql)
        buf_printf(&text, "%s%s", text.length ? " " : "", remedy.sql);
    if (remedy.entry)
        buf_printf(&text, "%s%s `tables`: %s", text.length ? " " : "",
                   remedy.sql ? "Or, under" : "Under", remedy.entry);
    return arena_strdup(arena, text.data);
}

static void add_findings(struct page *page, struct arena *arena, const struct group *group)
{
    for (const struct finding *at = group->findings; at < group->findings + group->count; at++) {
        add_line(
            page, NULL,
            arena_printf(arena, "    %s: %s", place_of(arena, at), harmless(arena, at->problem)));
        add_line(
            page, NULL,
            arena_printf(arena, "      Fix: %s", harmless(arena, remedy_text(arena, at->remedy))));
    }
}

static void add_objects(struct page *page, struct arena *arena, const struct group *group)
{
    const char *line = arena_printf(arena, "    %zu in ", group->count);
    const char *last = NULL;
    for (size_t i = 0; i < group->count; i++) {
        const char *place = place_of(arena, &group->findings[i]);
        if (last && strcmp(place, last) == 0)
            continue;
        if (last && width_of(line) + width_of(place) + strlen(", , ...") > SCREEN_WIDTH) {
            line = arena_printf(arena, "%s, ...", line);
            break;
        }
        line = arena_printf(arena, "%s%s%s", line, last ? ", " : "", place);
        last = place;
    }
    add_line(page, NULL, line);
}

static void add_group(struct page *page, struct arena *arena, const struct group *group)
{
    const struct finding *first = group->findings;
    add_line(page, colors[first->severity],
             arena_printf(arena, "  %s: %s [%s]", severities[first->severity],
                          check_rule_find(first->rule)->headline, first->rule));
    (group->detail == DETAIL_ALL ? add_findings : add_objects)(page, arena, group);
}

static void add_section(struct page *page, struct arena *arena, int section)
{
    bool has_heading = false;
    LIST_OF(const char *) names = {0};
    for (size_t i = 0; i < page->groups.count; i++) {
        const struct group *group = &page->groups.items[i];
        if (section_of(group->findings) != section)
            continue;
        if (!has_heading)
            add_line(page, colors[SEVERITY_NOTE], sections[section]);
        has_heading = true;
        if (group->detail > DETAIL_NAME)
            add_group(page, arena, group);
        else
            LIST_ADD(arena, names,
                     arena_printf(arena, "%zu %s", group->count, group->findings->rule));
    }
    for (size_t i = 0; i < names.count;) {
        const char *line = arena_printf(arena, "  %s", names.items[i++]);
        while (i < names.count && strlen(line) + strlen(names.items[i]) + 2 <= SCREEN_WIDTH)
            line = arena_printf(arena, "%s, %s", line, names.items[i++]);
        add_line(page, NULL, line);
    }
}

static void compose(struct page *page)
{
    AUTO_ARENA struct arena arena = {0};
    buf_truncate(&page->text, 0);
    page->height = 0;
    for (int section = 0; section <= SECTION_NOTES; section++)
        add_section(page, &arena, section);

    const char *totals = "";
    for (enum severity severity = 0; severity < SEVERITY_COUNT; severity++) {
        size_t count = page->report->counts[severity];
        totals = arena_printf(&arena, "%s%zu %s%s%s", totals, count, severities[severity],
                              count == 1 ? "" : "s", severity == SEVERITY_NOTE ? "." : ", ");
    }
    bool is_shortened = false;
    for (size_t i = 0; i < page->groups.count; i++)
        is_shortened |= page->groups.items[i].detail < DETAIL_ALL;
    add_line(page, NULL,
             arena_printf(&arena, "%s%s", totals,
                          is_shortened ? " For remedies: --rule RULE, or --all." : ""));
}

/* What keeps sandboxes from starting is told as early as an error: `run` sends users here. */
static enum severity urgency_of(const struct finding *finding)
{
    bool stops_runs = finding->severity == SEVERITY_WARNING && strstr(finding->rule, "sandbox-");
    return stops_runs ? SEVERITY_ERROR : finding->severity;
}

static void add_detail_where_it_fits(struct page *page, enum severity severity, enum detail detail)
{
    for (size_t i = 0; i < page->groups.count; i++) {
        struct group *group = &page->groups.items[i];
        if (urgency_of(group->findings) != severity || group->detail + 1 != detail)
            continue;
        group->detail++;
        compose(page);
        if (page->height >= SCREEN_HEIGHT) /* the last line is the shell's */
            group->detail--;
    }
}

void report_print(struct findings *report, bool is_whole)
{
    sort(report);
    struct page page = {.report = report, .has_color = terminal_has_color(stdout)};
    for (size_t i = 0; i < report->list.count; i++) {
        const struct finding *finding = &report->list.items[i];
        if (i == 0 || compare_groups(finding - 1, finding))
            LIST_ADD(&report->arena, page.groups,
                     (struct group){finding, .detail = is_whole ? DETAIL_ALL : DETAIL_NAME});
        page.groups.items[page.groups.count - 1].count++;
    }
    for (enum severity severity = 0; severity < SEVERITY_COUNT; severity++) {
        add_detail_where_it_fits(&page, severity, DETAIL_OBJECTS);
        add_detail_where_it_fits(&page, severity, DETAIL_ALL);
    }
    compose(&page);
    fputs(page.text.data, stdout);
    buf_free(&page.text);
}

void report_print_json(struct findings *report)
{
    sort(report);
    json_t *array = json_array();
    for (size_t i = 0; i < report->list.count; i++) {
        const struct finding *finding = &report->list.items[i];
        json_array_append_new(array,
                              json_pack("{ss ss ss ss ss ss ss? ss? ss?}", "severity",
                                        severities[finding->severity], "rule", finding->rule,
                                        "impact", impacts[check_rule_find(finding->rule)->impact],
                                        "object", finding->object, "problem", finding->problem,
                                        "remedy", remedy_text(&report->arena, finding->remedy),
                                        "sql", finding->remedy.sql, "entry", finding->remedy.entry,
                                        "server", finding->server));
    }
    json_auto_t *root = json_pack("{so sI sI sI}", "findings", array, "errors",
                                  (json_int_t)report->counts[SEVERITY_ERROR], "warnings",
                                  (json_int_t)report->counts[SEVERITY_WARNING], "notes",
                                  (json_int_t)report->counts[SEVERITY_NOTE]);
    json_dumpf(root, stdout, JSON_COMPACT);
    putchar('\n');
}

/* It is piped to one server, so a shard's statements are comments. */
void report_print_sql(struct findings *report)
{
    sort(report);
    struct arena *arena = &report->arena;
    for (size_t i = 0; i < report->list.count; i++) {
        const struct finding *finding = &report->list.items[i];
        if (finding->remedy.sql && !finding->server)
            puts(finding->remedy.sql);
        else
            printf("-- %s: %s\n", spell_comment(arena, place_of(arena, finding)),
                   spell_comment(arena, remedy_text(arena, finding->remedy)));
    }
}
