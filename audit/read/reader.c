#include "audit/read/reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "audit/format.h"
#include "audit/read/lines.h"
#include "audit/store/seal.h"
#include "audit/timestamp.h"
#include "common/map.h"

enum {
    ALL_CHUNKS = 16 * 1024 * 1024,
    SMALLEST_CHUNK = 2000,
    LARGEST_CHUNK = 64 * 1024,
};

struct source {
    struct lines lines;
    struct record record; /* its next one that matches */
    struct chain_link last;
    bool has_failed;
    char chain[];
};

struct reader {
    struct reader_options options;
    struct seal_key key; /* zeroed when it cannot be read */
    struct map sources;
    struct source **heap; /* those that have a record, the earliest first */
    size_t heap_count;
    bool top_was_returned;
    size_t failures;
};

struct reader *reader_new(const struct reader_options *options)
{
    struct reader *reader = xcalloc(1, sizeof *reader);
    reader->options = *options;
    struct error ignored; /* every line is then parsed */
    (void)!seal_key_load(options->state, false, &reader->key, &ignored);
    return reader;
}

static void free_source(void *source)
{
    lines_close(&((struct source *)source)->lines);
    record_free(&((struct source *)source)->record);
    free(source);
}

void reader_free(struct reader *reader)
{
    map_free(&reader->sources, free_source);
    seal_key_free(&reader->key);
    free(reader->heap);
    free(reader);
}

size_t reader_failures(const struct reader *reader)
{
    return reader->failures;
}

static void skip(const struct reader *reader, const struct source *source, const char *why)
{
    reader->options.on_skip(source->chain, source->lines.number, source->lines.line_number, why,
                            reader->options.context);
}

static void give_up(struct reader *reader, struct source *source)
{
    skip(reader, source, strerror(errno));
    source->has_failed = true;
    reader->failures++;
}

/*
 * Parsing is most of the work, and a line can be spared it if its seal holds: rowfence wrote it, so
 * it is a record, and is spelled as the filter expects. Leaves a record that passes in `source`.
 */
static enum screening screen(const struct reader *reader, struct source *source,
                             const struct line *line)
{
    static const char start[] = "{\"v\":1,\"time\":\"";
    const struct seal previous = source->last.seal;
    int64_t time_us;
    if (!reader->key.hmac || !seal_read_link(line->text, line->length, &source->last) ||
        line->length < strlen(start) + TIMESTAMP_LENGTH ||
        memcmp(line->text, start, strlen(start)) != 0 ||
        !timestamp_parse(line->text + strlen(start), TIMESTAMP_LENGTH, &time_us))
        return SCREEN_UNDECIDED;
    enum screening result =
        filter_screen(reader->options.filter, line->text, line->length, time_us);
    if (result == SCREEN_UNDECIDED || (result == SCREEN_PASSES && !reader->options.only_lines) ||
        !seal_follows(&reader->key, &previous, line->text, line->length))
        return SCREEN_UNDECIDED;
    record_free(&source->record);
    source->record = (struct record){line->text, line->length, .version = 1, .time_us = time_us};
    return result;
}

static bool advance(struct reader *reader, struct source *source)
{
    struct line line;
    for (enum line_kind kind;
         !source->has_failed && (kind = lines_next(&source->lines, &line)) != LINE_END;) {
        enum screening screening =
            kind == LINE_WHOLE ? screen(reader, source, &line) : SCREEN_UNDECIDED;
        if (screening == SCREEN_PASSES)
            return true;
        if (screening == SCREEN_FAILS)
            continue;
        if (kind == LINE_FAILED)
            give_up(reader, source);
        else if (kind == LINE_TORN)
            skip(reader, source, "the last line is torn, as a crash or a full disk leaves it");
        else if (!record_parse(line.text, line.length, &source->record))
            skip(reader, source, "the line is not a record; run `rowfence log --verify`");
        else if (source->record.version > AUDIT_FORMAT_VERSION)
            skip(reader, source, "the record is from a later release of rowfence");
        else if (filter_matches(reader->options.filter, &source->record))
            return true;
    }
    record_free(&source->record);
    return false;
}

static bool is_earlier(const struct source *left, const struct source *right)
{
    if (left->record.time_us != right->record.time_us)
        return left->record.time_us < right->record.time_us;
    return strcmp(left->chain, right->chain) < 0;
}

static void sift_down(struct reader *reader, size_t at)
{
    struct source **heap = reader->heap;
    for (size_t child; (child = 2 * at + 1) < reader->heap_count; at = child) {
        child += child + 1 < reader->heap_count && is_earlier(heap[child + 1], heap[child]);
        if (!is_earlier(heap[child], heap[at]))
            return;
        struct source *later = heap[at];
        heap[at] = heap[child];
        heap[child] = later;
    }
}

static bool was_chosen_before(const struct choice *choice, size_t index)
{
    const struct choice earlier = {choice->texts, index};
    return choice_has(&earlier, choice->texts[index]);
}

bool reader_list_chains(int state, const struct choice *tenants, struct arena *arena,
                        path_list *chains, struct error *error)
{
    bool listed = tenants->count || layout_list_all_chains(state, arena, chains);
    for (size_t i = 0; listed && i < tenants->count; i++) {
        AUTO_FREE char *folder = layout_folder(tenants->texts[i]);
        listed = was_chosen_before(tenants, i) || layout_list_folders(state, folder, arena, chains);
    }
    return listed || error_errno(error, "cannot list the audit log");
}

static struct source *refresh_source(struct reader *reader, const char *chain, size_t chunk)
{
    struct source *source = map_get_text(&reader->sources, chain);
    if (source) {
        if (!source->has_failed && !lines_refresh(&source->lines))
            give_up(reader, source);
        return source;
    }
    source = xcalloc(1, sizeof *source + strlen(chain) + 1);
    memcpy(source->chain, chain, strlen(chain) + 1);
    map_put_text(&reader->sources, chain, source);
    if (!lines_open(&source->lines, reader->options.state, source->chain, chunk))
        give_up(reader, source);
    if (reader->key.hmac)
        source->last = seal_origin(&reader->key, chain);
    source->lines.stop_at_torn_end = reader->options.follows;
    lines_skip_before(&source->lines, reader->options.filter->since_us);
    return source;
}

bool reader_refresh(struct reader *reader, struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    path_list chains = {0};
    if (!reader_list_chains(reader->options.state, &reader->options.filter->tenants, &arena,
                            &chains, error))
        return false;
    size_t chunk = ALL_CHUNKS / (chains.count + 1);
    chunk = chunk < SMALLEST_CHUNK ? SMALLEST_CHUNK : chunk > LARGEST_CHUNK ? LARGEST_CHUNK : chunk;

    reader->heap = xrealloc(reader->heap, (chains.count + 1) * sizeof *reader->heap);
    reader->heap_count = 0;
    reader->top_was_returned = false;
    for (size_t i = 0; i < chains.count; i++) {
        struct source *source = refresh_source(reader, chains.items[i], chunk);
        if (advance(reader, source))
            reader->heap[reader->heap_count++] = source;
    }
    for (size_t i = reader->heap_count / 2; i-- > 0;)
        sift_down(reader, i);
    return true;
}

const struct record *reader_next(struct reader *reader)
{
    if (reader->top_was_returned) {
        if (!advance(reader, reader->heap[0]))
            reader->heap[0] = reader->heap[--reader->heap_count];
        sift_down(reader, 0);
    }
    reader->top_was_returned = reader->heap_count > 0;
    return reader->heap_count ? &reader->heap[0]->record : NULL;
}
