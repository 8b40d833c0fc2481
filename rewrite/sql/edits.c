#include "rewrite/sql/edits.h"

#include <stdlib.h>
#include <string.h>

#include "common/quote.h"
#include "rewrite/sql/layout.h"

/* A hole is this byte, a letter, and for most letters three numbers that each end in a comma. */
#define HOLE "\xFF"
enum hole {
    HOLE_TENANTS = 'T',
    HOLE_COPY = 'S', /* this and the next hold a text's number, and a range of its tokens */
    HOLE_EDITED = 'V',
    HOLE_TRUSTED = 'D', /* the first number is the length of the query that follows */
    HOLE_PREPARED_NAME = 'P',
};

static const char *hole(struct job *job, enum hole letter, size_t first, size_t second,
                        size_t third)
{
    return job_printf(job, HOLE "%c%zu,%zu,%zu,", letter, first, second, third);
}

static bool is_sound(const struct text *text, struct range range)
{
    if (range.first < range.end && range.first >= text->range.first && range.end <= text->range.end)
        return true;
    refuse_not_understood(text, "an edit lies outside the statement");
    return false;
}

void edit_wrap(struct text *text, struct range range, const char *before, const char *after)
{
    if (is_sound(text, range))
        LIST_ADD(text->job->arena, text->edits,
                 (struct edit){range, before, after, after ? text->edits.count + 1 : 0, false});
}

void edit_replace(struct text *text, struct range range, const char *sql)
{
    edit_wrap(text, range, sql, NULL);
}

void edit_respell(struct text *text, struct range range, const char *before, const char *after)
{
    if (is_sound(text, range))
        LIST_ADD(text->job->arena, text->edits,
                 (struct edit){range, before, after, text->edits.count + 1, true});
    text->respellings++;
}

const char *sql_name(struct job *job, const char *name)
{
    bool plain = *name && !strchr("0123456789", *name) &&
                 !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")];
    if (plain && !parser_word_is_reserved(name))
        return name;
    struct buf quoted = {0};
    quote_identifier(&quoted, name);
    return job_take(job, &quoted);
}

const char *sql_relation(struct job *job, const struct relation *relation)
{
    return job_printf(job, "%s.%s", sql_name(job, relation->schema), sql_name(job, relation->name));
}

const char *sql_type(struct job *job, const struct type *type)
{
    return job_printf(job, "%s.%s", sql_name(job, type->schema), sql_name(job, type->name));
}

const char *sql_literal(struct job *job, const char *value)
{
    struct buf quoted = {0};
    quote_literal(&quoted, value);
    return job_take(job, &quoted);
}

const char *sql_tenants(struct job *job, const struct relation *relation)
{
    return hole(job, HOLE_TENANTS, relation->tenant_type, relation->tenant_max_characters, 0);
}

static const char *hole_for_tokens(const struct text *text, enum hole letter, struct range range)
{
    return is_sound(text, range) ? hole(text->job, letter, text->number, range.first, range.end)
                                 : "";
}

const char *sql_copy(const struct text *text, struct range range)
{
    return hole_for_tokens(text, HOLE_COPY, range);
}

const char *sql_edited(const struct text *text, struct range range)
{
    return hole_for_tokens(text, HOLE_EDITED, range);
}

const char *sql_text(const struct text *text)
{
    return sql_edited(text, text->range);
}

const char *sql_trusted(struct job *job, const char *query)
{
    return job_printf(job, "%s%s", hole(job, HOLE_TRUSTED, strlen(query), 0, 0), query);
}

struct output_step {
    struct draft *draft;
    struct job *job;
    size_t first_piece;
    struct buf *plain;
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
        LIST_ADD(out->job->arena, draft->pieces, (struct piece){kind, offset, length});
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

static void add_plain(struct output_step *out, const char *bytes, size_t length)
{
    struct buf *plain = out->plain;
    if (length && plain->length && would_fuse(plain->data[plain->length - 1], bytes[0])) {
        add_added(out, " ", 1);
        buf_add_byte(plain, ' ');
    }
    buf_add(plain, bytes, length);
}

static void emit_source(struct output_step *out, const struct text *text, size_t start, size_t end)
{
    if (start == end)
        return;
    add_plain(out, text->parsed->sql + start, end - start);
    if (text->view)
        add_added(out, text->parsed->sql + start, end - start);
    else
        add_piece(out, PIECE_SOURCE, start, end - start);
}

static void emit_tokens(struct output_step *out, const struct text *text, struct range range,
                        bool all_edits);

/* Returns what follows the hole. */
static const char *emit_hole(struct output_step *out, const char *sql)
{
    static const char placeholder[] = "\"" TENANT_PLACEHOLDER "\"";
    if (sql[1] == HOLE_PREPARED_NAME) {
        add_plain(out, "p", 1);
        add_piece(out, PIECE_PREPARED_NAME, 0, 0);
        return sql + 2;
    }
    char *rest;
    size_t first = strtoul(sql + 2, &rest, 10);
    size_t second = strtoul(rest + 1, &rest, 10);
    size_t third = strtoul(rest + 1, &rest, 10);
    rest++;
    switch (sql[1]) {
    case HOLE_TENANTS:
        add_plain(out, placeholder, strlen(placeholder));
        add_piece(out, PIECE_TENANT, first, second);
        return rest;
    case HOLE_COPY:
    case HOLE_EDITED:
        emit_tokens(out, out->job->texts.items[first], (struct range){second, third},
                    sql[1] == HOLE_EDITED);
        return rest;
    default:
        add_plain(out, "SELECT", strlen("SELECT"));
        add_added(out, rest, first);
        return rest + first;
    }
}

static void emit_sql(struct output_step *out, const char *sql)
{
    while (*sql && !out->job->refused) {
        size_t length = strcspn(sql, HOLE);
        add_plain(out, sql, length);
        add_added(out, sql, length);
        sql = sql[length] ? emit_hole(out, sql + length) : sql + length;
        if (out->plain->length > MAX_REWRITTEN_BYTES ||
            out->draft->added.length > MAX_REWRITTEN_BYTES)
            refusal_hint(refuse(out->job->texts.items[0], NO_POSITION, SQLSTATE_OVER_LIMIT,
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

void draft_add_step(struct draft *draft, struct job *job, enum step_role role, const char *sql,
                    struct buf *plain)
{
    for (size_t i = 0; i < job->texts.count; i++) {
        struct text *text = job->texts.items[i];
        if (text->edits.count)
            qsort(text->edits.items, text->edits.count, sizeof(struct edit), compare_edits);
    }
    struct output_step out = {draft, job, draft->pieces.count, plain};
    emit_sql(&out, sql);
    job->statement.steps[job->statement.step_count++] =
        (struct plan_step){role, out.first_piece, draft->pieces.count - out.first_piece};
}
