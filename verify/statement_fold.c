/*
 * A tree takes 200 bytes for each constant, so that of a long VALUES, IN or ARRAY is not asked for.
 * Guarantees that what is dropped differs only in its values from something that is kept in the
 * same lists. It assumes that the verdict on what is kept holds for any values.
 *
 * Comparing the items of each list by themselves is not enough. In
 *
 *     VALUES (CASE WHEN <all of (1), (2), (2) are the tenant's> THEN 1 END), (2), (3)
 *
 * both lists would lose their third item, and with it the key that is never checked. So items that
 * hold copies of one literal or parameter form a group, and only whole groups are compared.
 */
#include "verify/statement_fold.h"

#include <stdlib.h>

#include "verify/statement.h"

enum {
    LONGEST_ITEM = 4096,
    FEWEST_REPEATS = 16,
    REPEATS_KEPT = 2,
    PARAMETERS = 65536,
};

/* Item 0 stands for all that is in no list. */
struct item {
    uint32_t list;  /* where that starts */
    uint32_t comma; /* before it, or 0 for a list's first */
    uint32_t start, end;
    uint32_t first_atom, end_atom;
    uint32_t group;  /* an earlier item of the same group, or itself */
    uint32_t next;   /* in the group */
    struct kin *kin; /* of a group's first item */
};

/* The groups that are alike. */
struct kin {
    size_t count, passed;
};

/* What is open at one depth of brackets. */
struct level {
    struct item item; /* `list` is 0 where there is none */
    bool is_of_rows;  /* VALUES, whose list has no brackets of its own */
};

struct folder {
    struct arena arena;
    char *sql;
    struct atoms atoms;
    LIST_OF(struct item) items;
    uint32_t *by_source;
};

static bool is_among(struct lexeme token, const char *const *words)
{
    while (*words && !lexeme_is(token, *words))
        words++;
    return *words != NULL;
}

static bool starts_query(struct lexeme token)
{
    return is_among(token, (const char *[]){"select", "values", "table", "with", NULL});
}

/* `FROM t values (a), (SELECT 1)` is an alias and a subquery. */
static bool holds_query(struct lexer ahead)
{
    struct lexeme token;
    while (lexeme_is(token = statement_next_token(&ahead), "("))
        continue;
    return starts_query(token);
}

static void end_item(struct folder *folder, struct item *item, uint32_t end, uint32_t end_atom)
{
    item->end = end;
    item->end_atom = end_atom;
    if (item->list && item->start && end - item->start <= LONGEST_ITEM) {
        while (folder->items.items[folder->items.count - 1].start >= item->start)
            folder->items.count--;
        item->group = (uint32_t)folder->items.count;
        LIST_ADD(&folder->arena, folder->items, *item);
    }
    item->start = 0;
}

/* A token at a list's own depth that is no part of an item ends the list. */
static bool fits_list(const struct level *level, struct lexeme token, struct lexer ahead)
{
    if (level->is_of_rows)
        return lexeme_is(token, "(") && !level->item.start && !holds_query(ahead);
    return !starts_query(token) && !is_among(token, (const char *[]){"by", "for", NULL});
}

static void find_items(struct folder *folder, size_t length)
{
    LIST_OF(struct level) open = {0};
    LIST_ADD(&folder->arena, open, (struct level){0});
    struct lexer lexer = lexer_over(folder->sql, length);
    struct lexeme last = {"", 0, LEXEME_END};
    bool is_keyword = false; /* the last token, since no dot is before it */
    uint32_t atom = 0;
    for (struct lexeme token;; last = token) {
        token = statement_next_token(&lexer);
        uint32_t at = (uint32_t)(token.text - folder->sql);
        while (atom < folder->atoms.count && folder->atoms.items[atom].place.token < at)
            atom++;
        struct level *level = &open.items[open.count - 1];
        char mark = token.kind == LEXEME_PUNCTUATION ? *token.text : '\0';
        if (mark == ',' || mark == ')' || mark == ']' || token.kind == LEXEME_END) {
            end_item(folder, &level->item, (uint32_t)(last.text + last.length - folder->sql), atom);
            level->item.comma = at;
            open.count -= mark != ',' && open.count > 1;
        } else if (level->item.list && !fits_list(level, token, lexer)) {
            level->item.list = 0;
        } else if (!level->item.start) {
            level->item.start = at;
            level->item.first_atom = atom;
        }
        if (token.kind == LEXEME_END)
            return;
        if (lexeme_is(token, "values") && !lexeme_is(last, "."))
            *level = (struct level){{.list = at + 1}, true};
        bool opens_list = is_keyword && lexeme_is(last, mark == '(' ? "in" : "array");
        if (mark == '(' || mark == '[')
            LIST_ADD(&folder->arena, open, (struct level){{.list = opens_list ? at : 0}, false});
        is_keyword = !lexeme_is(last, ".");
    }
}

static uint32_t *slot_of(const struct folder *folder, const struct atom *atom)
{
    return &folder->by_source[atom->place.source + (atom->is_parameter ? 0 : PARAMETERS)];
}

static uint32_t group_of(struct item *items, uint32_t index)
{
    while (items[index].group != index)
        index = items[index].group = items[items[index].group].group;
    return index;
}

static void form_groups(struct folder *folder)
{
    struct item *items = folder->items.items;
    for (uint32_t i = 0, next = 1; i < folder->atoms.count; i++) {
        while (next < folder->items.count && items[next].end_atom <= i)
            next++;
        bool is_listed = next < folder->items.count && items[next].first_atom <= i;
        uint32_t *holder = slot_of(folder, &folder->atoms.items[i]);
        uint32_t own = group_of(items, is_listed ? next : 0);
        uint32_t other = *holder ? group_of(items, *holder - 1) : own;
        items[own].group = items[other].group = own < other ? own : other;
        *holder = own + 1;
    }
    for (uint32_t i = 0; i < folder->atoms.count; i++)
        *slot_of(folder, &folder->atoms.items[i]) = 0;
    for (uint32_t i = (uint32_t)folder->items.count; --i > 0;) {
        struct item *first = &items[group_of(items, i)];
        if (first != &items[i]) {
            items[i].next = first->next;
            first->next = i;
        }
    }
}

/* All that decides a literal's type. The two numbers that a minus sign narrows are kinds too. */
static uint32_t kind_of(const char *token, uint32_t length)
{
    if (!byte_is(*token, BYTE_DIGIT) || memchr(token, '.', length))
        return byte_is(*token, BYTE_DIGIT) ? '.' : (uint8_t)*token;
    uint64_t value = strtoull(token, NULL, 10);
    return (value > INT32_MAX) + (value > 1U + INT32_MAX) + (value > INT64_MAX) +
           (value > 1UL + INT64_MAX);
}

/* The group's text, with each atom's kind and first place in the group for its value. */
static void describe_group(struct folder *folder, uint32_t index, const oid *types,
                           size_t type_count, struct buf *out)
{
    for (uint32_t count = 0; index; index = folder->items.items[index].next) {
        const struct item *item = &folder->items.items[index];
        uint32_t from = item->start;
        buf_add(out, (uint32_t[]){item->list, item->end_atom - item->first_atom}, 8);
        for (uint32_t i = item->first_atom; i < item->end_atom; i++) {
            const struct atom *atom = &folder->atoms.items[i];
            uint32_t *ordinal = slot_of(folder, atom);
            uint32_t number = atom->place.source;
            uint32_t kind = !atom->is_parameter
                                ? kind_of(folder->sql + atom->place.token, atom->length)
                            : number <= type_count ? types[number - 1]
                                                   : 0;
            *ordinal = *ordinal ? *ordinal : ++count;
            buf_add(out, folder->sql + from, atom->place.token - from);
            buf_add_byte(out, '\0');
            buf_add(out, (uint32_t[]){atom->is_parameter, kind, *ordinal}, 12);
            from = atom->place.token + atom->length;
        }
        buf_add(out, folder->sql + from, item->end - from);
        buf_add_byte(out, '\0');
    }
}

static bool settle_group(struct folder *folder, uint32_t first)
{
    const struct item *items = folder->items.items;
    bool drops = ++items[first].kin->passed > REPEATS_KEPT;
    for (uint32_t i = first; i; i = items[i].next)
        drops &= items[i].comma != 0;
    for (uint32_t i = first; i; i = items[i].next) {
        for (uint32_t n = items[i].first_atom; n < items[i].end_atom; n++)
            folder->atoms.items[n].fate = drops ? ATOM_DROPPED : ATOM_STANDS_FOR_OTHERS;
        if (drops)
            memset(folder->sql + items[i].comma, ' ', items[i].end - items[i].comma);
    }
    return drops;
}

bool statement_fold(char *sql, size_t length, struct atoms atoms, const oid *types,
                    size_t type_count)
{
    if (atoms.count < FEWEST_REPEATS)
        return false;
    uint32_t last_source = 0;
    for (size_t i = 0; i < atoms.count; i++) {
        if (atoms.items[i].place.source > last_source)
            last_source = atoms.items[i].place.source;
    }
    AUTO_FREE uint32_t *by_source = xcalloc(PARAMETERS + last_source + 1, sizeof *by_source);
    struct folder folder = {.sql = sql, .atoms = atoms, .by_source = by_source};
    LIST_ADD(&folder.arena, folder.items, (struct item){0});
    find_items(&folder, length);
    form_groups(&folder);

    struct item *items = folder.items.items;
    struct map kin = {0};
    AUTO_BUF struct buf key = {0};
    for (uint32_t i = 1; i < folder.items.count; i++) {
        if (items[i].group != i || items[i].first_atom == items[i].end_atom)
            continue;
        buf_truncate(&key, 0);
        describe_group(&folder, i, types, type_count, &key);
        items[i].kin = map_get(&kin, key.data, key.length);
        if (!items[i].kin)
            map_put(&kin, key.data, key.length,
                    items[i].kin = ARENA_NEW(&folder.arena, struct kin));
        items[i].kin->count++;
    }
    bool dropped = false;
    for (uint32_t i = 1; i < folder.items.count; i++) {
        if (items[i].kin && items[i].kin->count >= FEWEST_REPEATS)
            dropped |= settle_group(&folder, i);
    }
    map_free(&kin, NULL);
    arena_free(&folder.arena);
    return dropped;
}
