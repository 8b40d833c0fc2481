#include "rewrite/sql/edits.h"

#include <stdlib.h>
#include <string.h>

#include "common/quote.h"
#include "rewrite/sql/layout.h"

/* A hole is this byte, a letter, and for most letters two numbers that each end in a comma. */
#define HOLE "\xFF"
enum hole {
    HOLE_TENANTS = 'T',
    HOLE_SOURCE = 'S',
    HOLE_TEXT = 'V',
    HOLE_TRUSTED = 'D', /* the second number is the length of the query that follows */
    HOLE_PREPARED_NAME = 'P',
};

static const char *hole(struct job *job, enum hole letter, size_t first, size_t second)
{
    return job_printf(job, HOLE "%c%zu,%zu,", letter, first, second);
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
                 (struct edit){range, before, after, after ? text->edits.count + 1 : 0});
}

void edit_replace(struct text *text, struct range range, const char *sql)
{
    edit_wrap(text, range, sql, NULL);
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

const char *sql_literal(struct job *job, const char *value)
{
    struct buf quoted = {0};
    quote_literal(&quoted, value);
    return job_take(job, &quoted);
}

const char *sql_tenants(struct job *job, const struct relation *relation)
{
    return hole(job, HOLE_TENANTS, relation->tenant_type, relation->tenant_max_characters);
}

const char *sql_copy(const struct text *text, struct range range)
{
    if (!is_sound(text, range))
        return "";
    size_t start = text->parsed->tokens[range.first].start;
    size_t end = text->parsed->tokens[range.end - 1].end;
    return text->view ? arena_copy(text->job->arena, text->parsed->sql + start, end - start)
                      : hole(text->job, HOLE_SOURCE, start, end);
}

const char *sql_text(const struct text *text)
{
    size_t index = text->job->texts.count - 1;
    while (text->job->texts.items[index] != text)
        index--;
    return hole(text->job, HOLE_TEXT, index, 0);
}

const char *sql_trusted(struct job *job, const char *query)
{
    return job_printf(job, "%s%s", hole(job, HOLE_TRUSTED, 0, strlen(query)), query);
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

static void emit_text(struct output_step *out, struct text *text);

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
    rest++;
    switch (sql[1]) {
    case HOLE_TENANTS:
        add_plain(out, placeholder, strlen(placeholder));
        add_piece(out, PIECE_TENANT, first, second);
        return rest;
    case HOLE_SOURCE:
        emit_source(out, out->job->texts.items[0], first, second);
        return rest;
    case HOLE_TEXT:
        emit_text(out, out->job->texts.items[first]);
        return rest;
    default:
        add_plain(out, "SELECT", strlen("SELECT"));
        add_added(out, rest, second);
        return rest + second;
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

/* Emits `range` with the edits inside it, from edit number `next`; returns the first one outside.
 */
static size_t emit_range(struct output_step *out, const struct text *text, struct range range,
                         size_t next)
{
    const struct token *tokens = text->parsed->tokens;
    size_t done = tokens[range.first].start;
    while (next < text->edits.count && text->edits.items[next].range.first < range.end) {
        const struct edit *edit = &text->edits.items[next++];
        if (edit->range.end > range.end || tokens[edit->range.first].start < done) {
            refuse_not_understood(text, "two edits overlap");
            return text->edits.count;
        }
        emit_source(out, text, done, tokens[edit->range.first].start);
        emit_sql(out, edit->before);
        if (edit->after) {
            next = emit_range(out, text, edit->range, next);
            emit_sql(out, edit->after);
        }
        done = tokens[edit->range.end - 1].end;
    }
    emit_source(out, text, done, tokens[range.end - 1].end);
    return next;
}

static void emit_text(struct output_step *out, struct text *text)
{
    if (text->edits.count)
        qsort(text->edits.items, text->edits.count, sizeof(struct edit), compare_edits);
    if (is_sound(text, text->range))
        emit_range(out, text, text->range, 0);
}

void draft_add_step(struct draft *draft, struct job *job, enum step_role role, const char *sql,
                    struct buf *plain)
{
    struct output_step out = {draft, job, draft->pieces.count, plain};
    emit_sql(&out, sql);
    job->statement.steps[job->statement.step_count++] =
        (struct plan_step){role, out.first_piece, draft->pieces.count - out.first_piece};
}
