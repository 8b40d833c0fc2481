#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "audit/format.h"
#include "audit/read/reader.h"
#include "audit/report/listing.h"
#include "audit/report/page.h"
#include "audit/report/summary_json.h"
#include "audit/report/verification.h"
#include "audit/timestamp.h"
#include "cli/arguments.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/terminal.h"
#include "common/units.h"

enum {
    OUTPUT_CHUNK = 64 * 1024,
    FOLLOW_PAUSE_US = 200 * 1000,
};

struct log_request {
    struct argument_list tenants, types, verdicts, rules, tables, runs, tokens, subjects;
    const char *since;
    const char *until;
    const char *html;
    const char *checkpoint;
    const char *colour;
    bool follow;
    bool json;
    bool summary;
    bool verify;
};

struct session {
    const struct log_request *request;
    const char *state_dir;
    int state;
    struct filter filter;
    struct reader *reader;
    struct screen screen;
    int output;
    const char *output_name;
};

static struct choice choice_of(struct argument_list list)
{
    return (struct choice){list.items, list.count};
}

static bool check_choice(const char *option, struct argument_list given, struct choice known,
                         struct error *error)
{
    for (size_t i = 0; i < given.count; i++) {
        if (choice_has(&known, given.items[i]))
            continue;
        AUTO_BUF struct buf names = {0};
        for (size_t j = 0; j < known.count; j++)
            buf_printf(&names, "%s%s",
                       !j                    ? ""
                       : j + 1 < known.count ? ", "
                                             : " or ",
                       known.texts[j]);
        return error_set(error, "%s takes %s, not \"%s\"", option, names.data, given.items[i]);
    }
    return true;
}

static bool read_time(const char *option, const char *text, int64_t *time_us, struct error *error)
{
    int64_t now = clock_wall_us();
    int64_t ago_ms = 0;
    if (!text)
        return true;
    if (units_duration_ms(text, &ago_ms))
        *time_us = ago_ms < now / 1000 ? now - ago_ms * 1000 : 0;
    else if (!timestamp_parse(text, strlen(text), time_us))
        return error_set(error,
                         "%s takes an age such as 15min, 2h or 7d, or a time such as 2026-01-31, "
                         "2026-01-31T09:30 (UTC) or 2026-01-31T09:30-03:00, not \"%s\"",
                         option, text);
    *time_us = *time_us > 0 ? *time_us : 1;
    return true;
}

static bool read_filter(const struct log_request *request, struct filter *filter,
                        struct error *error)
{
    static const char *const types[] = {"statement",  "login",        "disconnect", "run",
                                        "blocked",    "api",          "secret",     "reload",
                                        "revocation", "key-rotation", "alert",      "lost"};
    *filter = (struct filter){
        .tenants = choice_of(request->tenants),
        .types = choice_of(request->types),
        .verdicts = choice_of(request->verdicts),
        .rules = choice_of(request->rules),
        .tables = choice_of(request->tables),
        .runs = choice_of(request->runs),
        .tokens = choice_of(request->tokens),
        .subjects = choice_of(request->subjects),
    };
    return check_choice("--type", request->types, (struct choice){types, COUNT_OF(types)}, error) &&
           check_choice("--verdict", request->verdicts,
                        (struct choice){audit_verdict_names, COUNT_OF(audit_verdict_names)},
                        error) &&
           read_time("--since", request->since, &filter->since_us, error) &&
           read_time("--until", request->until, &filter->until_us, error) &&
           (!filter->until_us || filter->since_us <= filter->until_us ||
            error_set(error, "--since is later than --until, so no record can match"));
}

static bool check_modes(const struct log_request *request, struct error *error)
{
    if (request->follow + request->summary + request->verify + (request->html != NULL) > 1)
        return error_set(error, "choose one of --follow, --summary, --html and --verify");
    if (request->html && request->json)
        return error_set(error, "--html writes a page; for JSON, use --summary --json");
    if (request->checkpoint && !request->verify)
        return error_set(error, "--checkpoint goes with --verify");
    if (request->verify &&
        (request->types.count || request->verdicts.count || request->rules.count ||
         request->tables.count || request->runs.count || request->tokens.count ||
         request->subjects.count || request->since || request->until))
        return error_set(error, "--verify checks whole chains, so its only filter is --tenant");
    return true;
}

static bool choose_colour(const char *when, bool *colour, struct error *error)
{
    if (!when || strcmp(when, "auto") == 0)
        *colour = terminal_has_color(stdout);
    else if (strcmp(when, "always") == 0 || strcmp(when, "never") == 0)
        *colour = strcmp(when, "always") == 0;
    else
        return error_set(error, "--color takes auto, always or never, not \"%s\"", when);
    return true;
}

static bool print_output(struct session *session, struct error *error)
{
    struct buf *out = &session->screen.out;
    bool written = file_write_all(session->output, out->data, out->length);
    buf_truncate(out, 0);
    return written || error_errno(error, "cannot write %s", session->output_name);
}

static void on_skip(const char *chain, int64_t file, int64_t line, const char *why, void *context)
{
    const struct session *session = context;
    struct screen warning = {0};
    AUTO_FREE char *path = layout_file(chain, file, LAYOUT_RECORDS);
    screen_text(&warning, path, strlen(path), NULL);
    fprintf(stderr, "rowfence: %s/%s:%" PRId64 ": skipped: %s\n", session->state_dir,
            warning.out.data, line, why);
    screen_free(&warning);
}

static bool print_records(struct session *session, struct error *error)
{
    struct buf *out = &session->screen.out;
    for (const struct record *record; (record = reader_next(session->reader));) {
        if (session->request->json) {
            buf_add(out, record->line, record->length);
            buf_add_byte(out, '\n');
        } else {
            listing_add_record(&session->screen, record);
        }
        if (out->length >= OUTPUT_CHUNK && !print_output(session, error))
            return false;
    }
    return print_output(session, error);
}

/* With very many tenants a look takes long, and the pause grows so that most time is spent idle. */
static bool follow(struct session *session, struct error *error)
{
    for (int64_t look_us = 0; print_records(session, error);) {
        if (session->filter.until_us && clock_wall_us() > session->filter.until_us + SECOND_US)
            return true;
        int64_t pause_us = FOLLOW_PAUSE_US + 3 * look_us;
        nanosleep(&(struct timespec){pause_us / SECOND_US, pause_us % SECOND_US * 1000}, NULL);
        int64_t start_us = clock_steady_us();
        if (!reader_refresh(session->reader, error))
            return false;
        look_us = clock_steady_us() - start_us;
    }
    return false;
}

static bool print_summary(struct session *session, struct error *error)
{
    struct summary summary = {0};
    for (const struct record *record; (record = reader_next(session->reader));)
        summary_add(&summary, record);
    if (session->request->json) {
        summary_add_json(&summary, &session->screen.out);
        buf_add_byte(&session->screen.out, '\n');
    } else {
        listing_add_summary(&session->screen, &summary);
    }
    summary_free(&summary);
    return print_output(session, error);
}

static void describe_selection(const struct filter *filter, struct buf *out)
{
    const struct {
        const char *label;
        struct choice choice;
    } parts[] = {{"tenant", filter->tenants},   {"type", filter->types},
                 {"verdict", filter->verdicts}, {"rule", filter->rules},
                 {"table", filter->tables},     {"run", filter->runs},
                 {"token", filter->tokens},     {"subject", filter->subjects}};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        for (size_t j = 0; j < parts[i].choice.count; j++)
            buf_printf(out, "%s%s %s", out->length ? ", " : "only ", parts[i].label,
                       parts[i].choice.texts[j]);
    }
}

/* The second reading reports it. */
static void ignore_skip(const char *chain, int64_t file, int64_t line, const char *why,
                        void *context)
{
    (void)chain, (void)file, (void)line, (void)why, (void)context;
}

static bool weigh_records(const struct session *session, struct page *page, struct error *error)
{
    struct reader *reader = reader_new(&(struct reader_options){
        session->state, &session->filter, .only_lines = true, .on_skip = ignore_skip});
    bool is_readable = reader_refresh(reader, error);
    for (const struct record *record; is_readable && (record = reader_next(reader));)
        page_weigh(page, record);
    reader_free(reader);
    return is_readable;
}

static bool print_page(struct session *session, struct page *page, struct error *error)
{
    struct buf *out = &session->screen.out;
    page_begin(out);
    for (const struct record *record; (record = reader_next(session->reader));) {
        page_add(page, record, out);
        if (out->length >= OUTPUT_CHUNK && !print_output(session, error))
            return false;
    }
    AUTO_BUF struct buf selection = {0};
    describe_selection(&session->filter, &selection);
    page_end(page, buf_text(&selection), out);
    return print_output(session, error);
}

static bool write_page(struct session *session, struct error *error)
{
    const char *path = session->request->html;
    AUTO_CLOSE int file = -1;
    if (strcmp(path, "-") != 0) {
        /* It holds tenants' SQL, so it starts out as private as the log. */
        file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        if (file < 0)
            return error_errno(error, "cannot write %s", path);
        session->output = file;
        session->output_name = path;
    }
    CLEANUP(page_free) struct page page = {0};
    return weigh_records(session, &page, error) && print_page(session, &page, error);
}

static int read_log(struct session *session)
{
    const struct log_request *request = session->request;
    struct error error;
    session->reader = reader_new(
        &(struct reader_options){session->state, &session->filter, request->follow,
                                 .only_lines = request->json && !request->html && !request->summary,
                                 .on_skip = on_skip, .context = session});
    bool done = reader_refresh(session->reader, &error) &&
                (request->html      ? write_page(session, &error)
                 : request->summary ? print_summary(session, &error)
                 : request->follow  ? follow(session, &error)
                                    : print_records(session, &error));
    size_t failures = reader_failures(session->reader);
    reader_free(session->reader);
    if (!done)
        return command_fail(EXIT_USAGE, "%s", error.message);
    return failures ? command_fail(EXIT_FINDING, "part of the log could not be read") : EXIT_OK;
}

static int verify_log(struct session *session)
{
    const struct verification_request request = {
        session->state_dir, session->state, session->filter.tenants, session->request->checkpoint,
        session->request->json};
    struct error error;
    bool intact = false;
    bool checked = verification_report(&request, &session->screen, &intact, &error);
    if (!print_output(session, &error) || !checked)
        return command_fail(EXIT_USAGE, "%s", error.message);
    return intact ? EXIT_OK : EXIT_FINDING;
}

static int run(const struct log_request *request, struct arguments *arguments)
{
    struct session session = {
        .request = request, .output = STDOUT_FILENO, .output_name = "the output"};
    struct error error;
    if (!check_modes(request, &error) || !read_filter(request, &session.filter, &error) ||
        !choose_colour(request->colour, &session.screen.colour, &error))
        return command_fail(EXIT_USAGE, "%s", error.message);

    session.state_dir = arguments_config(arguments)->state_dir;
    while (request->follow && access(session.state_dir, F_OK) != 0 && errno == ENOENT)
        usleep(FOLLOW_PAUSE_US);
    AUTO_CLOSE int state = open(session.state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (state < 0 && errno != ENOENT)
        return command_fail(EXIT_USAGE, "cannot open %s: %s", session.state_dir, strerror(errno));
    if (state < 0)
        fprintf(stderr, "rowfence: nothing is logged yet: %s does not exist\n", session.state_dir);
    session.state = state;
    int status = request->verify ? verify_log(&session) : read_log(&session);
    screen_free(&session.screen);
    return status;
}

int command_log(int argc, char **argv)
{
    struct log_request request = {0};
    const struct command_option options[] = {
        {"tenant", "T", "only this tenant", .list = &request.tenants},
        {"since", "TIME", "from an age (2h) or a time (2026-01-31T09:30, in UTC)",
         .text = &request.since},
        {"until", "TIME", "before an age or a time", .text = &request.until},
        {"verdict", "V", "ok, failed, refused or sent", .list = &request.verdicts},
        {"table", "NAME", "statements that use this table", .list = &request.tables},
        {"run", "ID", "one sandbox run", .list = &request.runs},
        {"token", "ID", "one token", .list = &request.tokens},
        {"subject", "S", "what was done for this subject", .list = &request.subjects},
        {"rule", "RULE", "refusals by this rule", .list = &request.rules},
        {"type", "TYPE", "statement, login, run, blocked, api, secret, alert, ...",
         .list = &request.types},
        {"follow", NULL, "go on printing records as they arrive", .flag = &request.follow},
        {"json", NULL, "print the stored records, or the report, as JSON", .flag = &request.json},
        {"summary", NULL, "totals by tenant, query shape and rule", .flag = &request.summary},
        {"html", "FILE", "write one self-contained page for a review", .text = &request.html},
        {"verify", NULL, "check that no record was changed, removed or reordered",
         .flag = &request.verify},
        {"checkpoint", "FILE", "with --verify: hold the log to FILE, then update it",
         .text = &request.checkpoint},
        {"color", "WHEN", "auto (the default), always or never", .text = &request.colour},
    };
    const struct command_usage usage = {
        "log [FILTER]... [--follow | --summary | --html FILE | --verify] [--json]",
        "Shows what was sent, what ran in its place and why anything was refused, oldest first.\n"
        "Added text is green, or between {+ and +}. Repeat a filter to allow several values.",
        options, COUNT_OF(options), .most_operands = 0};
    AUTO_ARGUMENTS struct arguments arguments;
    arguments_parse(&arguments, &usage, argc, argv);
    return run(&request, &arguments);
}
