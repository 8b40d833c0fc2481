#include "plan/template.h"

#include <stdlib.h>
#include <string.h>

#include "common/arena.h"
#include "common/cursor.h"
#include "common/name_list.h"
#include "policy/tenant.h"

size_t source_spans_before(const struct source_span *spans, size_t count, uint32_t offset)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (spans[middle].end <= offset)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

bool statement_controls_transaction(const struct template_statement *statement)
{
    return statement->kind >= STATEMENT_BEGIN && statement->kind <= STATEMENT_ROLLBACK_TO;
}

bool template_uses_schema(const struct template *template)
{
    for (size_t i = 0; i < template->statement_count; i++) {
        if (!statement_controls_transaction(&template->statements[i]))
            return true;
    }
    return false;
}

struct template *template_retain(struct template *template)
{
    template->references++;
    return template;
}

void template_release(struct template *template)
{
    if (!template || --template->references)
        return;
    template_release(template->origin);
    free(template);
}

static void *place(char **room, const void *bytes, size_t length)
{
    void *placed = *room;
    if (length)
        memcpy(placed, bytes, length);
    *room += length;
    return placed;
}

static const char *place_text(char **room, const char *text)
{
    return *text ? place(room, text, strlen(text) + 1) : "";
}

struct template *template_copy(const struct template *template)
{
    size_t statements_size = template->statement_count * sizeof *template->statements;
    size_t pieces_size = template->piece_count * sizeof *template->pieces;
    size_t refusal_size = template->refusal ? sizeof *template->refusal : 0;
    size_t size =
        sizeof *template + statements_size + pieces_size + refusal_size + template->added_length;
    for (size_t i = 0; i < template->statement_count; i++) {
        const struct template_statement *statement = &template->statements[i];
        size += strlen(statement->name) + strlen(statement->value) + 2 +
                name_list_size(statement->tables);
    }

    /* The parts go in order of falling alignment. */
    char *room = xmalloc(size);
    struct template *copy = place(&room, template, sizeof *template);
    copy->statements = place(&room, template->statements, statements_size);
    copy->pieces = place(&room, template->pieces, pieces_size);
    copy->refusal = template->refusal ? place(&room, template->refusal, refusal_size) : NULL;
    copy->added = place(&room, template->added, template->added_length);
    for (size_t i = 0; i < copy->statement_count; i++) {
        struct template_statement *statement = &copy->statements[i];
        statement->name = place_text(&room, statement->name);
        statement->value = place_text(&room, statement->value);
        statement->tables = place(&room, statement->tables, name_list_size(statement->tables));
    }
    copy->size = size;
    copy->references = 1;
    copy->origin = NULL;
    return copy;
}

struct template *template_of_refusal(const struct refusal *refusal)
{
    struct refusal own = *refusal;
    return template_copy(&(struct template){.refusal = &own, .depends_on_literals = true});
}

static void encode_text(struct buf *out, const char *text)
{
    buf_add(out, text, strlen(text) + 1);
}

static void encode_statement(const struct template_statement *statement, struct buf *out)
{
    buf_add_u32(out, statement->kind);
    buf_add_u32(out, statement->flags);
    buf_add_u32(out, statement->source_start);
    buf_add_u32(out, statement->source_end);
    buf_add_u32(out, statement->first_listed_parameter);
    buf_add_u32(out, statement->last_listed_parameter);
    encode_text(out, statement->name);
    encode_text(out, statement->value);
    buf_add(out, statement->tables, name_list_size(statement->tables));
    buf_add_u32(out, statement->step_count);
    for (uint32_t i = 0; i < statement->step_count; i++) {
        buf_add_u32(out, statement->steps[i].role);
        buf_add_u32(out, statement->steps[i].first_piece);
        buf_add_u32(out, statement->steps[i].piece_count);
    }
}

void template_encode(const struct template *template, struct buf *out)
{
    buf_add_byte(out, (char)template->depends_on_literals);
    buf_add_u32(out, template->added_length);
    buf_add(out, template->added, template->added_length);
    buf_add_u32(out, template->piece_count);
    for (size_t i = 0; i < template->piece_count; i++) {
        buf_add_u32(out, template->pieces[i].kind);
        buf_add_u32(out, template->pieces[i].offset);
        buf_add_u32(out, template->pieces[i].length);
    }
    buf_add_u32(out, template->statement_count);
    for (size_t i = 0; i < template->statement_count; i++)
        encode_statement(&template->statements[i], out);

    const struct refusal *refusal = template->refusal;
    buf_add_byte(out, (char)(refusal != NULL));
    if (refusal) {
        const char *texts[] = {refusal->sqlstate, refusal->rule,  refusal->message,   refusal->hint,
                               refusal->reason,   refusal->table, refusal->constraint};
        buf_add_u32(out, (uint32_t)refusal->offset);
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            encode_text(out, texts[i]);
    }
}

static bool lies_within(uint32_t offset, uint32_t length, size_t size)
{
    return offset <= size && length <= size - offset;
}

static bool decode_piece(struct cursor *in, const struct template *template, size_t source_length,
                         struct piece *piece)
{
    piece->kind = cursor_u32(in);
    piece->offset = cursor_u32(in);
    piece->length = cursor_u32(in);
    switch (piece->kind) {
    case PIECE_SOURCE:
        return lies_within(piece->offset, piece->length, source_length);
    case PIECE_ADDED:
    case PIECE_CLAIM:
        return lies_within(piece->offset, piece->length, template->added_length);
    case PIECE_TENANT:
        return piece->offset < TENANT_TYPE_COUNT;
    default:
        return piece->kind <= PIECE_SHOWN_SET;
    }
}

static bool decode_statement(struct cursor *in, const struct template *template,
                             size_t source_length, struct template_statement *statement)
{
    statement->kind = cursor_u32(in);
    statement->flags = cursor_u32(in);
    statement->source_start = cursor_u32(in);
    statement->source_end = cursor_u32(in);
    statement->first_listed_parameter = cursor_u32(in);
    statement->last_listed_parameter = cursor_u32(in);
    statement->name = cursor_text(in);
    statement->value = cursor_text(in);
    statement->tables = in->next;
    while (*cursor_text(in))
        cursor_text(in);
    statement->step_count = cursor_u32(in);
    if (in->failed || statement->kind >= STATEMENT_KIND_COUNT ||
        statement->step_count > MAX_STEPS || statement->source_start > statement->source_end ||
        statement->source_end > source_length)
        return false;

    size_t main_steps = 0;
    for (uint32_t i = 0; i < statement->step_count; i++) {
        struct template_step *step = &statement->steps[i];
        step->role = cursor_u32(in);
        step->first_piece = cursor_u32(in);
        step->piece_count = cursor_u32(in);
        if (step->role > STEP_COUNTED ||
            !lies_within(step->first_piece, step->piece_count, template->piece_count))
            return false;
        main_steps += step->role == STEP_MAIN;
    }
    return main_steps == 1;
}

static bool decode_field(struct cursor *in, char *field, size_t size)
{
    const char *text = cursor_text(in);
    size_t length = strlen(text);
    if (length >= size)
        return false;
    memcpy(field, text, length + 1);
    return true;
}

#define DECODE_FIELD(in, field) decode_field(in, field, sizeof(field))

static bool decode_refusal(struct cursor *in, size_t source_length, struct refusal *refusal)
{
    refusal->offset = (int32_t)cursor_u32(in);
    return (refusal->offset == NO_POSITION || (size_t)refusal->offset <= source_length) &&
           DECODE_FIELD(in, refusal->sqlstate) && strlen(refusal->sqlstate) == 5 &&
           DECODE_FIELD(in, refusal->rule) && DECODE_FIELD(in, refusal->message) &&
           DECODE_FIELD(in, refusal->hint) && DECODE_FIELD(in, refusal->reason) &&
           DECODE_FIELD(in, refusal->table) && DECODE_FIELD(in, refusal->constraint);
}

struct template *template_decode(const void *bytes, size_t length, size_t source_length)
{
    enum {
        SMALLEST_PIECE = 12,
        SMALLEST_STATEMENT = 43
    };
    AUTO_ARENA struct arena arena = {0};
    struct cursor in = cursor_over(bytes, length);
    struct template template = {.depends_on_literals = cursor_u8(&in)};

    template.added_length = cursor_u32(&in);
    template.added = cursor_bytes(&in, template.added_length);
    if (!template.added || memchr(template.added, '\0', template.added_length))
        return NULL;

    template.piece_count = cursor_u32(&in);
    if (template.piece_count > in.left / SMALLEST_PIECE)
        return NULL;
    template.pieces = arena_alloc(&arena, template.piece_count, sizeof *template.pieces);
    for (size_t i = 0; i < template.piece_count; i++) {
        if (!decode_piece(&in, &template, source_length, &template.pieces[i]))
            return NULL;
    }

    template.statement_count = cursor_u32(&in);
    if (template.statement_count > in.left / SMALLEST_STATEMENT)
        return NULL;
    template.statements =
        arena_alloc(&arena, template.statement_count, sizeof *template.statements);
    for (size_t i = 0; i < template.statement_count; i++) {
        if (!decode_statement(&in, &template, source_length, &template.statements[i]))
            return NULL;
    }

    if (cursor_u8(&in)) {
        template.refusal = ARENA_NEW(&arena, struct refusal);
        if (!decode_refusal(&in, source_length, template.refusal))
            return NULL;
    }
    return cursor_done(&in) ? template_copy(&template) : NULL;
}
