#include "audit/report/verification.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "audit/json.h"
#include "audit/read/checkpoint.h"
#include "audit/read/reader.h"
#include "audit/read/verify.h"

struct report {
    const struct verification_request *request;
    struct screen *screen;
    struct map checkpoint;
    struct buf faults; /* the items of JSON arrays */
    struct buf torn;
    int64_t records;
    size_t broken_chains;
};

static void add_place(struct report *report, struct buf *items, const char *chain, int64_t file,
                      int64_t line)
{
    AUTO_FREE char *relative = file ? layout_file(chain, file, LAYOUT_RECORDS) : xstrdup(chain);
    AUTO_FREE char *path = xasprintf("%s/%s", report->request->state_dir, relative);
    if (report->request->json) {
        json_next_item(items);
        buf_add_byte(items, '{');
        json_member_text(items, "file", path);
        json_member_integer(items, "line", file ? line : 0);
        return;
    }
    screen_text(report->screen, path, strlen(path), NULL);
    if (file)
        buf_printf(&report->screen->out, ":%" PRId64, line);
    buf_add_text(&report->screen->out, ": ");
}

static void on_torn(const char *chain, int64_t file, int64_t line, void *context)
{
    struct report *report = context;
    add_place(report, &report->torn, chain, file, line);
    if (report->request->json)
        buf_add_byte(&report->torn, '}');
    else
        buf_add_text(&report->screen->out,
                     "skipped a torn last line, as a crash or a full disk leaves it\n");
}

static void add_fault(struct report *report, const char *chain, const struct verification *result)
{
    report->broken_chains++;
    add_place(report, &report->faults, chain, result->file, result->line);
    if (!report->request->json) {
        screen_label(report->screen, STYLE_RED, result->message);
        buf_add_byte(&report->screen->out, '\n');
        return;
    }
    json_member_text(&report->faults, "fault", fault_names[result->fault]);
    json_member_integer(&report->faults, "seq", result->seq);
    json_member_text(&report->faults, "message", result->message);
    buf_add_byte(&report->faults, '}');
}

static bool is_of_chosen_tenant(const char *chain, const struct choice *tenants)
{
    for (size_t i = 0; i < tenants->count; i++) {
        AUTO_FREE char *folder = layout_folder(tenants->texts[i]);
        if (strncmp(chain, folder, strlen(folder)) == 0 && chain[strlen(folder)] == '/')
            return true;
    }
    return !tenants->count;
}

static void add_vanished_chains(const struct report *report, struct arena *arena, path_list *chains)
{
    struct map present = {0};
    for (size_t i = 0; i < chains->count; i++)
        map_put_text(&present, chains->items[i], chains);
    for (struct map_walk walk = {0}; map_next(&report->checkpoint, &walk);) {
        if (!map_get_text(&present, walk.key) &&
            is_of_chosen_tenant(walk.key, &report->request->tenants))
            LIST_ADD(arena, *chains, arena_strdup(arena, walk.key));
    }
    map_free(&present, NULL);
}

static void add_conclusion(struct report *report, size_t chains)
{
    struct buf *out = &report->screen->out;
    if (report->request->json)
        buf_printf(out,
                   "{\"intact\":%s,\"records\":%" PRId64
                   ",\"chains\":%zu,\"faults\":[%s],\"torn\":[%s]}\n",
                   report->broken_chains ? "false" : "true", report->records, chains,
                   buf_text(&report->faults), buf_text(&report->torn));
    else if (report->broken_chains)
        buf_printf(out, "The log is not intact: %zu of %zu chain%s failed.\n",
                   report->broken_chains, chains, chains == 1 ? "" : "s");
    else
        buf_printf(out, "The log is intact: %" PRId64 " record%s in %zu chain%s.\n",
                   report->records, report->records == 1 ? "" : "s", chains,
                   chains == 1 ? "" : "s");
}

static bool verify_all(struct report *report, struct error *error)
{
    const struct verification_request *request = report->request;
    AUTO_ARENA struct arena arena = {0};
    path_list chains = {0};
    if ((request->checkpoint &&
         !checkpoint_read(request->checkpoint, &report->checkpoint, error)) ||
        !reader_list_chains(request->state, &request->tenants, &arena, &chains, error))
        return false;
    add_vanished_chains(report, &arena, &chains);
    struct seal_key key;
    if (chains.count && !seal_key_load(request->state, false, &key, error))
        return false;

    const struct verifier verifier = {request->state, &key, on_torn, report};
    for (size_t i = 0; i < chains.count; i++) {
        const char *chain = chains.items[i];
        struct verification result =
            verify_chain(&verifier, chain, map_get_text(&report->checkpoint, chain));
        report->records += result.records;
        if (result.fault)
            add_fault(report, chain, &result);
        else if (result.last.seq)
            checkpoint_set(&report->checkpoint, chain, &result.last);
    }
    add_conclusion(report, chains.count);
    return !request->checkpoint ||
           checkpoint_write(request->checkpoint, &report->checkpoint, error);
}

bool verification_report(const struct verification_request *request, struct screen *screen,
                         bool *intact, struct error *error)
{
    struct report report = {.request = request, .screen = screen};
    bool checked = verify_all(&report, error);
    *intact = !report.broken_chains;
    map_free(&report.checkpoint, free);
    buf_free(&report.faults);
    buf_free(&report.torn);
    return checked;
}
