#include "rewrite/emit/edits.h"

#include <stdlib.h>
#include <string.h>

#include "rewrite/text/layout.h"

void edit_wrap(struct text *text, struct range range, const char *before, const char *after)
{
    if (layout_is_sound(text, range))
        LIST_ADD(text->analysis->arena, text->edits,
                 (struct edit){range, before, after, after ? text->edits.count + 1 : 0, false});
}

void edit_replace(struct text *text, struct range range, const char *sql)
{
    edit_wrap(text, range, sql, NULL);
}

void edit_drop(struct text *text, struct range range)
{
    edit_respell(text, range, "", NULL);
}

void edit_respell(struct text *text, struct range range, const char *before, const char *after)
{
    if (layout_is_sound(text, range))
        LIST_ADD(text->analysis->arena, text->edits,
                 (struct edit){range, before, after, after ? text->edits.count + 1 : 0, true});
}

struct output_step {
    struct draft *draft;
    struct analysis *analysis;
    size_t first_piece;
    size_t length; /* so far, without the holes */
    char last;
};

static void add_piece(struct output_step *out, enum piece_kind kind, size_t offset, size_t length)
{
    struct draft *draft = out->draft;
    struct piece *last = draft->pieces.count > out->first_piece
                             ? &draft->pieces.items[draft->pieces.count - 1]
                             : NULL;
    if (last && kind <= PIECE_ADDED && last->kind == kind && last->offset + last->length == offset)
        last->length += length;
    else
        LIST_ADD(out->analysis->arena, draft->pieces, (struct piece){kind, offset, length});
}

static void add_added(struct output_step *out, const char *bytes, size_t length)
{
    if (length)
        add_piece(out, PIECE_ADDED, out->draft->added.length, length);
    buf_add(&out->draft->added, bytes, length);
}

static bool is_word_byte(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
           (byte >= '0' && byte <= '9') || (byte && strchr("_$\"'", byte)) || (byte & 0x80);
}

/* Clients may write `FROM"t"` or `WHERE(a)`; what is spliced in must not fuse with a neighbour. */
static bool would_fuse(char last, char next)
{
    return (is_word_byte(last) && is_word_byte(next)) || (last == '&' && next == '"');
}

static void make_way(struct output_step *out, const char *bytes, size_t length)
{
    if (!length)
        return;
    if (would_fuse(out->last, bytes[0]))
        add_added(out, " ", 1);
    out->length += length;
    out->last = bytes[length - 1];
}

/* A hole may be filled with a word, unless it stands for a subquery in parentheses. */
static void add_hole(struct output_step *out, enum piece_kind kind, size_t first, size_t second)
{
    make_way(out, kind == PIECE_STAGED_ROWS || kind == PIECE_CATALOG ? "(" : "a", 1);
    add_piece(out, kind, first, second);
}

static void add_by_origin(struct output_step *out, const char *sql, size_t start, size_t end)
{
    for (const struct origin *origin = analysis_origin(out->analysis, start); start < end;
         origin++) {
        size_t stop = origin->start + origin->piece.length;
        size_t length = (stop < end ? stop : end) - start;
        if (origin->piece.kind == PIECE_SOURCE)
            add_piece(out, PIECE_SOURCE, origin->piece.offset + start - origin->start, length);
        else
            add_added(out, sql + start, length);
        start += length;
    }
}

static void emit_source(struct output_step *out, const struct text *text, size_t start, size_t end)
{
    if (start == end)
        return;
    make_way(out, text->parsed->sql + start, end - start);
    if (text->view)
        add_added(out, text->parsed->sql + start, end - start);
    else if (out->analysis->origins.count)
        add_by_origin(out, text->parsed->sql, start, end);
    else
        add_piece(out, PIECE_SOURCE, start, end - start);
}

static void emit_tokens(struct output_step *out, const struct text *text, struct range range,
                        bool all_edits);

/* Returns what follows the hole. */
static const char *emit_hole(struct output_step *out, const char *sql)
{
    if (sql[1] == HOLE_PREPARED_NAME) {
        add_hole(out, PIECE_PREPARED_NAME, 0, 0);
        return sql + 2;
    }
    char *rest;
    size_t first = strtoul(sql + 2, &rest, 10);
    size_t second = strtoul(rest + 1, &rest, 10);
    size_t third = strtoul(rest + 1, &rest, 10);
    switch (sql[1]) {
    case HOLE_TENANTS:
        add_hole(out, PIECE_TENANT, first, second);
        break;
    case HOLE_CLAIM:
        add_hole(out, PIECE_CLAIM, out->draft->added.length, first);
        buf_add(&out->draft->added, rest + 1, first);
        rest += first;
        break;
    case HOLE_STAGING_TABLE:
        add_hole(out, PIECE_STAGING_TABLE, first, 0);
        break;
    case HOLE_STAGED_ROWS:
        add_hole(out, PIECE_STAGED_ROWS, first, 0);
        break;
    case HOLE_CATALOG:
        add_hole(out, PIECE_CATALOG, first, second);
        break;
    case HOLE_SHOWN_SET:
        add_hole(out, PIECE_SHOWN_SET, first, 0);
        break;
    default:
        emit_tokens(out, out->analysis->texts.items[first], (struct range){second, third},
                    sql[1] == HOLE_EDITED);
    }
    return rest + 1;
}

static void emit_sql(struct output_step *out, const char *sql)
{
    while (*sql && !out->analysis->refused) {
        size_t length = strcspn(sql, HOLE);
        make_way(out, sql, length);
        add_added(out, sql, length);
        sql = sql[length] ? emit_hole(out, sql + length) : sql + length;
        if (out->length > MAX_REWRITTEN_BYTES || out->draft->added.length > MAX_REWRITTEN_BYTES)
            refusal_hint(refuse(out->analysis->texts.items[0], NO_POSITION, SQLSTATE_OVER_LIMIT,
                                "too-long", "the rewritten SQL would exceed %d MB",
                                MAX_REWRITTEN_BYTES >> 20),
                         "Split it into several statements.");
    }
}

/* Outer before inner. */
static int compare_edits(const void *left, const void *right)
{
    const struct edit *a = left;
    const struct edit *b = right;
    if (a->range.first != b->range.first)
        return a->range.first < b->range.first ? -1 : 1;
    if (a->range.end != b->range.end)
        return a->range.end > b->range.end ? -1 : 1;
    return (a->order < b->order) - (a->order > b->order);
}

/* Emits `range` with the edits inside it, from number `next`; returns the first one outside. */
static size_t emit_range(struct output_step *out, const struct text *text, struct range range,
                         size_t next, bool all_edits)
{
    const struct token *tokens = text->parsed->tokens;
    size_t done = tokens[range.first].start;
    while (next < text->edits.count && text->edits.items[next].range.first < range.end) {
        const struct edit *edit = &text->edits.items[next++];
        if (!all_edits && !edit->is_respelling)
            continue;
        if (edit->range.end > range.end || tokens[edit->range.first].start < done) {
            refuse_not_understood(text, "two edits overlap");
            return text->edits.count;
        }
        emit_source(out, text, done, tokens[edit->range.first].start);
        emit_sql(out, edit->before);
        if (edit->after) {
            next = emit_range(out, text, edit->range, next, all_edits);
            emit_sql(out, edit->after);
        }
        done = tokens[edit->range.end - 1].end;
    }
    emit_source(out, text, done, tokens[range.end - 1].end);
    return next;
}

static void emit_tokens(struct output_step *out, const struct text *text, struct range range,
                        bool all_edits)
{
    const struct edit outermost = {.range = range, .order = SIZE_MAX};
    size_t first = 0;
    for (size_t end = text->edits.count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (compare_edits(&text->edits.items[middle], &outermost) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    emit_range(out, text, range, first, all_edits);
}

void draft_add_step(struct draft *draft, struct analysis *analysis, enum step_role role,
                    const char *sql)
{
    for (size_t i = 0; i < analysis->texts.count; i++) {
        struct text *text = analysis->texts.items[i];
        if (text->edits.count)
            qsort(text->edits.items, text->edits.count, sizeof(struct edit), compare_edits);
    }
    struct output_step out = {draft, analysis, .first_piece = draft->pieces.count};
    emit_sql(&out, sql);
    analysis->statement.steps[analysis->statement.step_count++] =
        (struct template_step){role, out.first_piece, draft->pieces.count - out.first_piece};
}
