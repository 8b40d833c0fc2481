#include "audit/report/verification.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "audit/json.h"
#include "audit/read/checkpoint.h"
#include "audit/read/reader.h"
#include "audit/read/verify.h"

struct verification_output {
    const struct verification_request *request;
    struct screen *screen;
    struct map checkpoint;
    struct buf faults; /* the items of JSON arrays */
    struct buf torn;
    int64_t records;
    size_t broken_chains;
};

static void add_place(struct verification_output *output, struct buf *items, const char *chain,
                      int64_t file, int64_t line)
{
    AUTO_FREE char *relative = file ? layout_file(chain, file, LAYOUT_RECORDS) : xstrdup(chain);
    AUTO_FREE char *path = xasprintf("%s/%s", output->request->state_dir, relative);
    if (output->request->json) {
        json_next_item(items);
        buf_add_byte(items, '{');
        json_member_text(items, "file", path);
        json_member_integer(items, "line", file ? line : 0);
        return;
    }
    screen_text(output->screen, path, strlen(path), NULL);
    if (file)
        buf_printf(&output->screen->out, ":%" PRId64, line);
    buf_add_text(&output->screen->out, ": ");
}

static void on_torn(const char *chain, int64_t file, int64_t line, void *context)
{
    struct verification_output *output = context;
    add_place(output, &output->torn, chain, file, line);
    if (output->request->json)
        buf_add_byte(&output->torn, '}');
    else
        buf_add_text(&output->screen->out,
                     "skipped a torn last line, as a crash or a full disk leaves it\n");
}

static void add_fault(struct verification_output *output, const char *chain,
                      const struct verification *result)
{
    output->broken_chains++;
    add_place(output, &output->faults, chain, result->file, result->line);
    if (!output->request->json) {
        screen_label(output->screen, STYLE_RED, result->message);
        buf_add_byte(&output->screen->out, '\n');
        return;
    }
    json_member_text(&output->faults, "fault", fault_names[result->fault]);
    json_member_integer(&output->faults, "seq", result->seq);
    json_member_text(&output->faults, "message", result->message);
    buf_add_byte(&output->faults, '}');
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

static void add_vanished_chains(const struct verification_output *output, struct arena *arena,
                                path_list *chains)
{
    struct map present = {0};
    for (size_t i = 0; i < chains->count; i++)
        map_put_text(&present, chains->items[i], chains);
    for (struct map_walk walk = {0}; map_next(&output->checkpoint, &walk);) {
        if (!map_get_text(&present, walk.key) &&
            is_of_chosen_tenant(walk.key, &output->request->tenants))
            LIST_ADD(arena, *chains, arena_strdup(arena, walk.key));
    }
    map_free(&present, NULL);
}

static void add_conclusion(struct verification_output *output, size_t chains)
{
    struct buf *out = &output->screen->out;
    if (output->request->json)
        buf_printf(out,
                   "{\"intact\":%s,\"records\":%" PRId64
                   ",\"chains\":%zu,\"faults\":[%s],\"torn\":[%s]}\n",
                   output->broken_chains ? "false" : "true", output->records, chains,
                   buf_text(&output->faults), buf_text(&output->torn));
    else if (output->broken_chains)
        buf_printf(out, "The log is not intact: %zu of %zu chain%s failed.\n",
                   output->broken_chains, chains, chains == 1 ? "" : "s");
    else
        buf_printf(out, "The log is intact: %" PRId64 " record%s in %zu chain%s.\n",
                   output->records, output->records == 1 ? "" : "s", chains,
                   chains == 1 ? "" : "s");
}

static bool verify_all(struct verification_output *output, struct error *error)
{
    const struct verification_request *request = output->request;
    AUTO_ARENA struct arena arena = {0};
    path_list chains = {0};
    if ((request->checkpoint &&
         !checkpoint_read(request->checkpoint, &output->checkpoint, error)) ||
        !reader_list_chains(request->state, &request->tenants, &arena, &chains, error))
        return false;
    add_vanished_chains(output, &arena, &chains);
    AUTO_SEAL_KEY struct seal_key key = {0};
    if (chains.count && !seal_key_load(request->state, false, &key, error))
        return false;

    const struct verifier verifier = {request->state, &key, on_torn, output};
    for (size_t i = 0; i < chains.count; i++) {
        const char *chain = chains.items[i];
        struct verification result =
            verify_chain(&verifier, chain, map_get_text(&output->checkpoint, chain));
        output->records += result.records;
        if (result.fault)
            add_fault(output, chain, &result);
        else if (result.last.seq)
            checkpoint_set(&output->checkpoint, chain, &result.last);
    }
    add_conclusion(output, chains.count);
    return !request->checkpoint ||
           checkpoint_write(request->checkpoint, &output->checkpoint, error);
}

bool verification_report(const struct verification_request *request, struct screen *screen,
                         bool *intact, struct error *error)
{
    struct verification_output output = {.request = request, .screen = screen};
    bool checked = verify_all(&output, error);
    *intact = !output.broken_chains;
    map_free(&output.checkpoint, free);
    buf_free(&output.faults);
    buf_free(&output.torn);
    return checked;
}
