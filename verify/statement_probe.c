/*
 * Guarantees that the verdict on one filling of a template's holes holds for every other, and that
 * what the template says of a statement is so. It assumes nothing of the rewriter.
 *
 * Judging the text with the real tenant in it is not enough, as the template then serves others:
 *
 *     SELECT * FROM orders WHERE tenant_id = 7 AND <tenant> > 0
 *
 * So the holes get random tenants, which no rewriter can have written, and each hole must be whole
 * tokens. So must each of the client's literals, or the next client's could close a quote.
 *
 * The server is asked about the same text with all but the query blanked out. Offsets in the tree
 * and in errors are then those of the whole.
 */
#include "verify/statement_probe.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#include "common/utf8.h"
#include "plan/parameters.h"
#include "plan/staging.h"
#include "policy/ownership.h"
#include "verify/verify.h"

enum {
    NAME_BYTES = 63,
    MAX_PROBE_BYTES = 8 * MAX_SQL_BYTES,
    MOST_PARAMETERS = 65535
};

static bool require(struct probe *probe, bool holds, const char *fault)
{
    if (!holds && probe->verdict.is_confirmed) {
        probe->verdict.is_confirmed = false;
        snprintf(probe->verdict.reason, sizeof probe->verdict.reason, "%s", fault);
    }
    return probe->verdict.is_confirmed;
}

enum tenant_type probe_kind_of_tenant(const char *tenant)
{
    return tenant_fits(tenant, TENANT_INT, 0)      ? TENANT_INT
           : tenant_fits(tenant, TENANT_BIGINT, 0) ? TENANT_BIGINT
           : tenant_fits(tenant, TENANT_UUID, 0)   ? TENANT_UUID
                                                   : TENANT_TEXT;
}

/* Of the same kind, so that it has the same type, and is a value of the same other types. */
static const char *stand_in_for(struct arena *arena, const char *tenant)
{
    uint64_t bits;
    if (getrandom(&bits, sizeof bits, 0) != sizeof bits)
        abort();
    switch (probe_kind_of_tenant(tenant)) {
    case TENANT_INT:
        return arena_printf(arena, "%" PRIu64, bits >> 34 | UINT64_C(1) << 30);
    case TENANT_BIGINT:
        return arena_printf(arena, "%" PRIu64, bits >> 2 | UINT64_C(1) << 62);
    case TENANT_UUID:
        return arena_printf(arena, "00000000-0000-0000-%04" PRIx64 "-%012" PRIx64, bits >> 48,
                            bits << 16 >> 16);
    default:
        return arena_printf(arena, "t%016" PRIx64, bits);
    }
}

static const struct piece *piece_at(const struct probe *probe, size_t index)
{
    return &probe->template->pieces[probe->step->first_piece + index];
}

static uint32_t piece_start(const struct probe *probe, size_t index)
{
    return index ? probe->piece_ends.items[index - 1] : 0;
}

static void add_piece(struct probe *probe, const struct piece *piece, struct template_values values,
                      const struct relation *staged)
{
    if (piece->kind == PIECE_TENANT) {
        for (size_t i = 0; i < probe->request.tenant_count; i++) {
            buf_add_text(&probe->text, i ? ", " : "");
            tenant_add_literal(&probe->text, probe->request.tenants[i], piece->offset);
        }
    } else if (piece->kind == PIECE_STAGED_ROWS && staged && piece->offset == staged->id) {
        staging_add_stand_in(&probe->text, staged);
    } else {
        values.detail = SHOWN_WITHOUT_MEMBERS;
        values.has_stand_ins = true;
        require(
            probe,
            piece->kind != PIECE_STAGED_ROWS &&
                render_piece(probe->template, piece, &values, &probe->text, &(struct refusal){0}),
            "a hole cannot be filled");
    }
}

static void add_atom(struct probe *probe, struct lexeme token, const char *minus, size_t index)
{
    uint32_t at = (uint32_t)(token.text - probe->text.data);
    struct atom atom = {{minus ? (uint32_t)(minus - probe->text.data) : at, at, .source = at},
                        .length = token.length};
    bool is_clients = !probe->template || (piece_at(probe, index)->kind == PIECE_SOURCE &&
                                           at + token.length <= probe->piece_ends.items[index]);
    if (token.kind == LEXEME_PARAMETER) {
        unsigned long number = strtoul(token.text + 1, NULL, 10);
        atom.is_parameter = true;
        atom.place.source = (uint32_t)number;
        if (number && number <= MOST_PARAMETERS)
            LIST_ADD(&probe->arena, probe->atoms, atom);
    } else if (is_clients && lexeme_is_literal(token) && token.kind != LEXEME_SPECIAL_NUMBER) {
        if (probe->template)
            atom.place.source = piece_at(probe, index)->offset + at - piece_start(probe, index);
        LIST_ADD(&probe->arena, probe->atoms, atom);
    }
}

/* Finds the atoms, and any token that reaches into a hole or out of one. */
static void read_tokens(struct probe *probe)
{
    const char *text = buf_text(&probe->text);
    struct lexer lexer = lexer_over(text, probe->text.length);
    const char *minus = NULL;
    size_t index = 0;
    probe->atoms.count = 0;
    for (struct lexeme token; (token = lexer_next(&lexer)).kind != LEXEME_END;) {
        size_t at = (size_t)(token.text - text);
        while (probe->template && probe->piece_ends.items[index] <= at)
            index++;
        for (size_t i = index; probe->template && probe->piece_ends.items[i] < at + token.length;
             i++)
            require(probe,
                    piece_at(probe, i)->kind <= PIECE_ADDED &&
                        piece_at(probe, i + 1)->kind <= PIECE_ADDED,
                    "a hole is inside a token or a comment");
        /* Another tenant may be spelt E'…', which would join a word before it. */
        if (probe->template && at && at == piece_start(probe, index) && *token.text == '\'')
            require(probe,
                    piece_at(probe, index)->kind <= PIECE_ADDED ||
                        !byte_is(text[at - 1], BYTE_OF_NAME),
                    "a hole touches a word");
        add_atom(probe, token, minus, index);
        if (lexeme_is(token, "-"))
            minus = minus ? minus : token.text;
        else if (token.kind != LEXEME_COMMENT && !lexeme_is(token, "("))
            minus = NULL;
    }
}

static uint64_t twins_of(const struct probe_subject *subject, struct source_span literal)
{
    if (subject->literal_count > 64)
        return ALL_LITERALS;
    const char *sql = subject->values.sql;
    uint64_t twins = 0;
    for (size_t i = 0; i < subject->literal_count; i++) {
        struct source_span other = subject->literals[i];
        if (other.end - other.start == literal.end - literal.start &&
            memcmp(sql + other.start, sql + literal.start, literal.end - literal.start) == 0)
            twins |= UINT64_C(1) << i;
    }
    return twins;
}

/* Whether each copy of each of the client's literals is a token, and lies in the query. */
static bool keeps_literals_whole(struct probe *probe, const struct probe_subject *subject,
                                 struct extent query)
{
    struct atom *atom = probe->atoms.items;
    const struct atom *const end = atom ? atom + probe->atoms.count : NULL;
    for (size_t i = 0; i < probe->step->piece_count; i++) {
        const struct piece *piece = piece_at(probe, i);
        size_t n = source_spans_before(subject->literals, subject->literal_count, piece->offset);
        for (; piece->kind == PIECE_SOURCE && n < subject->literal_count &&
               subject->literals[n].start < piece->offset + piece->length;
             n++) {
            struct source_span literal = subject->literals[n];
            uint32_t at = piece_start(probe, i) + literal.start - piece->offset;
            while (atom != end && atom->place.token < at)
                atom++;
            if (atom == end || atom->place.token != at ||
                atom->length != literal.end - literal.start || !query.start ||
                probe->text.data + at < query.start || probe->text.data + at >= query.end)
                return false;
            atom->place.twins = twins_of(subject, literal);
        }
    }
    return true;
}

/* The one name that is a hole must be where the statement has its name, and no other. */
static void confirm_named_holes(struct probe *probe, size_t staged_rows)
{
    uint32_t wanted =
        probe->reading.kind == STATEMENT_COPY_FROM ? PIECE_STAGING_TABLE : PIECE_PREPARED_NAME;
    bool is_filled = !probe->reading.hole;
    bool has_tree = probe->reading.query.start || probe->reading.arguments.start;
    for (size_t i = 0; i < probe->step->piece_count; i++) {
        uint32_t kind = piece_at(probe, i)->kind;
        if (kind == wanted && probe->text.data + piece_start(probe, i) == probe->reading.hole)
            is_filled = true;
        else if (kind > PIECE_ADDED && probe->reading.kind != STATEMENT_DEALLOCATE)
            require(probe, has_tree && kind != PIECE_STAGING_TABLE && kind != PIECE_PREPARED_NAME,
                    "a hole is out of place");
        staged_rows -= kind == PIECE_STAGED_ROWS;
    }
    require(probe, is_filled && !staged_rows, "it names what only the proxy may name");
}

static bool read_text(struct probe *probe)
{
    probe->reading =
        statement_read(&probe->request, &probe->arena, buf_text(&probe->text), probe->text.length);
    if (require(probe, !probe->reading.fault, probe->reading.fault))
        read_tokens(probe);
    return probe->verdict.is_confirmed;
}

static bool read_step(struct probe *probe, const struct probe_subject *subject, size_t index,
                      const struct relation *staged)
{
    probe->step = &probe->statement->steps[index];
    probe->piece_ends.count = 0;
    buf_truncate(&probe->text, 0);
    for (size_t i = 0; i < probe->step->piece_count && probe->verdict.is_confirmed; i++) {
        add_piece(probe, piece_at(probe, i), subject->values, staged);
        LIST_ADD(&probe->arena, probe->piece_ends, (uint32_t)probe->text.length);
        require(probe, probe->text.length <= MAX_PROBE_BYTES, "it is too long");
    }
    if (!require(probe, probe->step->role == (index ? STEP_COUNTED : STEP_MAIN),
                 "a step is out of place") ||
        !read_text(probe))
        return false;
    confirm_named_holes(probe, staged ? 1 : 0);
    const struct reading *reading = &probe->reading;
    probe->serves_other_literals &= keeps_literals_whole(
        probe, subject, reading->query.start ? reading->query : reading->arguments);
    return probe->verdict.is_confirmed;
}

static bool names_match(const char *claimed, const char *read)
{
    /* The server cuts a long name at the end of a character. */
    size_t length = strnlen(read, NAME_BYTES);
    while (length && ((unsigned char)read[length] & 0xC0) == 0x80)
        length--;
    return strlen(claimed) == length && strncmp(claimed, read, length) == 0;
}

static void confirm_claims(struct probe *probe)
{
    const struct template_statement *claimed = probe->statement;
    const struct reading *read = &probe->reading;
    bool has_tree = read->query.start || read->arguments.start;
    uint32_t exact = STATEMENT_LOCAL | STATEMENT_HOLDS_CURSOR | STATEMENT_EXPLAINS |
                     (has_tree ? 0 : STATEMENT_CHANGES_SETTINGS);
    /* For a call of set_config(). The proxy may put this path in force. */
    bool names_path = has_tree && (claimed->flags & STATEMENT_CHANGES_SETTINGS) &&
                      strcasecmp(claimed->name, "search_path") == 0;
    require(probe,
            claimed->kind == read->kind && (claimed->flags & exact) == read->flags &&
                (names_path ? statement_may_set(&probe->request, "search_path", claimed->value)
                            : !read->name || names_match(claimed->name, read->name)) &&
                (!read->value || strcmp(claimed->value, read->value) == 0) &&
                (has_tree || read->kind == STATEMENT_COPY_FROM || !claimed->tables[0]),
            "it is not the statement that the template says it is");
}

static void ask_for_tree(struct probe *probe, bool may_fold)
{
    static const char select[] = "SELECT";
    struct extent kept =
        probe->reading.query.start ? probe->reading.query : probe->reading.arguments;
    struct buf *sql = &probe->sql;
    size_t start = (size_t)(kept.start - probe->text.data);
    buf_truncate(sql, 0);
    buf_add(sql, probe->text.data, (size_t)(kept.end - probe->text.data));
    memset(sql->data, ' ', start);
    if (!probe->reading.query.start)
        memcpy(sql->data, select, sizeof select - 1);

    probe->types.count = 0;
    for (size_t i = 0; i < probe->declared.count; i++)
        LIST_ADD(&probe->arena, probe->types, probe->declared.items[i]);
    for (size_t i = 0; i < probe->atoms.count; i++)
        probe->atoms.items[i].fate = ATOM_KEPT;
    probe->is_folded = may_fold && statement_fold(sql->data, sql->length, probe->atoms,
                                                  probe->types.items, probe->types.count);
    /* The server wants a type for each parameter, even one that is no longer there. */
    for (size_t i = 0; i < probe->atoms.count; i++) {
        const struct atom *atom = &probe->atoms.items[i];
        if (!atom->is_parameter || atom->fate != ATOM_DROPPED)
            continue;
        while (probe->types.count < atom->place.source)
            LIST_ADD(&probe->arena, probe->types, 0);
        probe->types.items[atom->place.source - 1] = TYPE_TEXT;
    }
    probe->need = PROBE_NEEDS_TREE;
}

static void ask_for_types(struct probe *probe)
{
    struct extent types = probe->reading.types;
    struct lexer lexer = lexer_over(types.start, (size_t)(types.end - types.start));
    const char *start = types.start;
    for (int depth = 0, count = 0; start;) {
        struct lexeme token = lexer_next(&lexer);
        depth += lexeme_is(token, "(") - lexeme_is(token, ")");
        if (token.kind != LEXEME_END && (depth || !lexeme_is(token, ",")))
            continue;
        /* PREPARE takes this type for none, and nothing can be cast to it. */
        struct lexer type = lexer_over(start, (size_t)(token.text - start));
        bool is_inferred = lexeme_is(lexer_next(&type), "unknown") && !lexer_next(&type).length;
        LIST_ADD(&probe->arena, probe->declared, is_inferred ? 0 : TYPE_UNKNOWN);
        buf_printf(&probe->sql, "%s $%d::%.*s IS NULL", count ? "," : "SELECT", count + 1,
                   is_inferred ? INT_MAX : (int)(token.text - start), is_inferred ? "int" : start);
        count++;
        start = token.length ? token.text + 1 : NULL;
    }
    probe->need = PROBE_NEEDS_TYPES;
}

/* A tree's offsets count bytes in the server's encoding. */
static bool has_known_offsets(const struct probe *probe)
{
    return strcmp(probe->request.ruleset->catalog->encoding, "UTF8") == 0 ||
           utf8_count(buf_text(&probe->text), probe->text.length) == probe->text.length;
}

static struct probe *ask(struct probe *probe)
{
    const struct reading *reading = &probe->reading;
    probe->verdict.fixed_literals = probe->serves_other_literals ? 0 : ALL_LITERALS;
    if (probe->verdict.is_confirmed && reading->types.start)
        ask_for_types(probe);
    else if (probe->verdict.is_confirmed && (reading->query.start || reading->arguments.start))
        ask_for_tree(probe, has_known_offsets(probe));
    return probe;
}

static struct probe *probe_new(const struct verify_request *request)
{
    struct probe *probe = xmalloc(sizeof *probe);
    *probe = (struct probe){.request = *request, .verdict.is_confirmed = true};
    return probe;
}

struct probe *probe_of_text(const struct verify_request *request, const char *sql, size_t length)
{
    struct probe *probe = probe_new(request);
    buf_add(&probe->text, sql, length);
    if (read_text(probe))
        require(probe, probe->reading.kind != STATEMENT_COPY_FROM,
                "only the proxy may stage the rows of COPY FROM");
    return ask(probe);
}

struct probe *probe_of_template(const struct verify_request *request,
                                const struct probe_subject *subject)
{
    struct probe *probe = probe_new(request);
    const struct template_statement *statement = probe->statement = subject->statement;
    probe->template = subject->template;
    probe->serves_other_literals = subject->literal_count > 0;
    const char **tenants = arena_alloc(&probe->arena, request->tenant_count, sizeof *tenants);
    for (size_t i = 0; i < request->tenant_count; i++)
        tenants[i] = stand_in_for(&probe->arena, request->tenants[i]);
    probe->request.tenants = tenants;

    bool copies = statement->kind == STATEMENT_COPY_FROM;
    if (!require(probe, statement->step_count == 1U + copies,
                 "it has a step too many or too few") ||
        !read_step(probe, subject, 0, NULL))
        return probe;
    confirm_claims(probe);
    if (copies) {
        const struct relation *table = catalog_relation_by_id(
            request->ruleset->catalog, staging_target(probe->template, statement));
        if (require(probe, table && relation_is_owned(table) && request->may_write,
                    "COPY FROM is for a table that may not be written") &&
            read_step(probe, subject, 1, table))
            require(probe, probe->reading.query.start == probe->text.data,
                    "COPY FROM stores nothing");
    } else if (statement->kind != STATEMENT_PREPARE) {
        struct cursor types = subject->types;
        for (unsigned count = cursor_u16(&types); count; count--)
            LIST_ADD(&probe->arena, probe->declared, cursor_u32(&types));
    }
    return ask(probe);
}

void probe_free(struct probe *probe)
{
    if (!probe)
        return;
    buf_free(&probe->sql);
    buf_free(&probe->text);
    arena_free(&probe->arena);
    free(probe);
}

void probe_take_types(struct probe *probe, const struct ruleset *ruleset, const oid *types,
                      size_t count)
{
    probe->request.ruleset = ruleset;
    struct parameter_check check = {.catalog = ruleset->catalog,
                                    .statement = &(struct template_statement){0}};
    require(probe, count == probe->declared.count, "a parameter's type is not known");
    for (size_t i = 0; i < count && probe->verdict.is_confirmed; i++) {
        oid type = probe->declared.items[i] = probe->declared.items[i] ? types[i] : 0;
        require(probe, parameter_check_next(&check, type, &(struct refusal){0}),
                "a parameter's type is not allowed");
    }
    probe->need = PROBE_NEEDS_NOTHING;
    if (probe->verdict.is_confirmed)
        ask_for_tree(probe, has_known_offsets(probe));
}

/* Whether it is confirmed for any values of some literals, or of those that stand for others. */
static bool judge(struct probe *probe, const char *tree, size_t length, bool for_all)
{
    AUTO_ARENA struct arena arena = {0};
    LIST_OF(struct literal) literals = {0};
    for (size_t i = 0; i < probe->atoms.count; i++) {
        const struct atom *atom = &probe->atoms.items[i];
        struct literal literal = atom->place;
        if (atom->fate == ATOM_STANDS_FOR_OTHERS)
            literal.twins = ALL_LITERALS;
        if (!atom->is_parameter &&
            (atom->fate == ATOM_STANDS_FOR_OTHERS || (for_all && atom->fate == ATOM_KEPT)))
            LIST_ADD(&arena, literals, literal);
    }
    struct verify_request request = probe->request;
    request.sql = probe->sql.data;
    request.literals = literals.items;
    request.literal_count = literals.count;
    probe->verdict = verify_tree(&request, tree, length);
    bool holds = probe->verdict.is_confirmed && probe->verdict.fixed_literals != ALL_LITERALS;
    if (!for_all)
        probe->verdict.fixed_literals = ALL_LITERALS;
    return holds;
}

/* These decide what the proxy does before it has the verdict. The others come from the verdict. */
static void confirm_flags(struct probe *probe)
{
    uint32_t seen = probe->verdict.flags;
    uint32_t claimed = probe->statement ? probe->statement->flags : ~0U;
    bool writes = seen & STATEMENT_WRITES;
    /* The tag of COPY does not count what its query writes either. */
    seen |= writes && probe->reading.kind == STATEMENT_COPY_TO ? STATEMENT_WRITES_IN_WITH : 0;
    uint32_t needed = STATEMENT_WRITES | STATEMENT_WRITES_IN_WITH | STATEMENT_CHANGES_SETTINGS |
                      STATEMENT_HAS_GATE | STATEMENT_NO_INDEX_SCANS |
                      (writes ? 0 : STATEMENT_HIDES_DEFINITIONS);
    require(probe, !(seen & needed & ~claimed), "it does more than the template says");
    require(probe, !(seen & STATEMENT_HAS_GATE) || !(probe->reading.flags & STATEMENT_HOLDS_CURSOR),
            "COMMIT could finish the cursor under other settings than its gate met");
    require(probe, !writes || probe->request.may_write, "it writes with a read-only token");
    require(probe,
            !(probe->reading.flags & STATEMENT_EXPLAINS) || !(seen & STATEMENT_HIDES_DEFINITIONS),
            "EXPLAIN would show the inside of a shared view or a function");
}

void probe_take_tree(struct probe *probe, const struct ruleset *ruleset, const char *tree,
                     size_t length)
{
    probe->request.ruleset = ruleset;
    probe->need = PROBE_NEEDS_NOTHING;
    bool is_general = probe->serves_other_literals && has_known_offsets(probe);
    if ((is_general && judge(probe, tree, length, true)) || judge(probe, tree, length, false))
        confirm_flags(probe);
    else if (probe->is_folded)
        ask_for_tree(probe, false);
    else
        require(probe, false, "a literal is not a constant");
}

size_t probe_source_position(const struct probe *probe, const char *source, size_t position)
{
    if (!position || probe->need != PROBE_NEEDS_TREE)
        return 0;
    size_t at = utf8_offset(probe->sql.data, probe->sql.length, position - 1);
    size_t offset = 0;
    /* A position in added text moves on to the client's text that it was put in front of. */
    for (size_t i = 0; i < probe->step->piece_count; i++) {
        const struct piece *piece = piece_at(probe, i);
        size_t start = piece_start(probe, i);
        if (piece->kind == PIECE_SOURCE && at < probe->piece_ends.items[i])
            return utf8_count(source, piece->offset + (at > start ? at - start : 0)) + 1;
        offset = piece->kind == PIECE_SOURCE ? piece->offset + piece->length : offset;
    }
    return offset ? utf8_count(source, offset) + 1 : 0;
}
