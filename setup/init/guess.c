#include "setup/init/guess.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/words.h"
#include "setup/spell.h"

enum {
    MOST_CANDIDATES = 12,
    MOST_RUNNERS_UP = 3,
    NAME_SIZE = 256,
};

/* How strongly a column's name suggests the tenant. */
enum name_weight {
    WEIGHT_NONE = 0,
    WEIGHT_ANY_ID = 1,
    WEIGHT_POSSIBLE = 2,
    WEIGHT_LIKELY = 4,
    WEIGHT_CERTAIN = 1000,
};

/* One attempt, with one tenant column. */
struct attempt {
    struct guess guess;
    struct map by_id;            /* a relation's oid to its table_guess */
    const struct relation *root; /* the table of tenants, if a foreign key shows it */
    const struct column *root_key;
};

struct candidate {
    const char *name;
    size_t tables;
    size_t score;
};

/* `Org_ID` gives "org". Returns whether there was such an ending. */
static bool stem_of(const char *name, char stem[NAME_SIZE])
{
    static const char *const endings[] = {"uuid", "id", "key", "slug"};
    size_t length = 0;
    for (; *name && length < NAME_SIZE - 1; name++)
        if (*name != '_')
            stem[length++] = (char)tolower((uint8_t)*name);
    stem[length] = '\0';
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t size = strlen(endings[i]);
        if (length > size && strcmp(stem + length - size, endings[i]) == 0) {
            stem[length - size] = '\0';
            return true;
        }
    }
    return false;
}

static enum name_weight weight_of(const char *name)
{
    char stem[NAME_SIZE];
    bool is_id = stem_of(name, stem);
    if (strcmp(stem, "tenant") == 0)
        return WEIGHT_CERTAIN;
    if (words_contain("org organization organisation workspace account company", stem))
        return is_id ? WEIGHT_LIKELY : WEIGHT_POSSIBLE;
    if (is_id && words_contain("team customer client shop store site merchant project", stem))
        return WEIGHT_POSSIBLE;
    return is_id ? WEIGHT_ANY_ID : WEIGHT_NONE;
}

static bool can_hold_tenant(const struct catalog *catalog, const struct column *column)
{
    oid type = catalog_base_type(catalog, column->type);
    return type == TYPE_INT2 || type == TYPE_INT4 || type == TYPE_INT8 || type == TYPE_TEXT ||
           type == TYPE_VARCHAR || type == TYPE_UUID;
}

/* Partitions and inheritance children take their parent's rule. */
static bool needs_guess(const struct catalog *catalog, const struct relation *relation)
{
    const struct schema *schema = catalog_schema(catalog, relation->schema);
    return schema && schema->allowed && strchr("rpmf", relation->kind) && !relation->parents.count;
}

static const char *name_of(const struct attempt *attempt, const struct relation *table)
{
    return spell_yaml(attempt->guess.arena, table->name);
}

static struct table_guess *guess_for(const struct attempt *attempt, const struct relation *table)
{
    return map_get(&attempt->by_id, &table->id, sizeof table->id);
}

static bool is_settled(const struct attempt *attempt, const struct relation *table)
{
    const struct table_guess *guess = guess_for(attempt, table);
    return guess && guess->verdict != GUESS_UNSURE;
}

static void suggest(struct table_guess *guess, enum table_rule_kind kind, const char *column,
                    const char *why)
{
    guess->kind = kind;
    guess->column = column;
    guess->why = why;
}

static void settle_by_column(struct attempt *attempt, struct table_guess *guess)
{
    const struct relation *table = guess->table;
    const struct column *column = relation_column(table, attempt->guess.tenant_column);
    if (!column)
        return;
    if (!can_hold_tenant(attempt->guess.catalog, column))
        suggest(guess, RULE_DENY, NULL, "its tenant column is not an integer, text or uuid");
    else if (strchr("mf", table->kind))
        suggest(guess, RULE_TENANT_COLUMN, column->name,
                "if no row draws on several tenants' data");
    else
        guess->verdict = GUESS_HAS_COLUMN;

    for (size_t i = 0; guess->verdict == GUESS_HAS_COLUMN && i < table->key_count; i++) {
        const struct foreign_key *key = &table->keys[i];
        /* Of several, the table of tenants is the one that lacks the column itself. */
        if (key->column_count == 1 && key->columns[0] == column &&
            (!attempt->root || relation_column(attempt->root, column->name))) {
            attempt->root = key->parent;
            attempt->root_key = key->parent_columns[0];
        }
    }
}

static bool is_required(const struct foreign_key *key)
{
    for (size_t i = 0; i < key->column_count; i++)
        if (!key->columns[i]->not_null)
            return false;
    return true;
}

/* Higher for a key that looks more like "is a part of". 0 when it leads to no owner. */
static int rank_of(const struct attempt *attempt, const struct relation *table,
                   const struct foreign_key *key)
{
    if (key->parent == table || !key->enforced || key->has_period ||
        !is_settled(attempt, key->parent))
        return 0;
    size_t stem = strlen(key->parent->name);
    stem -= stem > 1 && key->parent->name[stem - 1] == 's';
    return 1 + (strncmp(table->name, key->parent->name, stem) == 0) + 2 * (key->on_delete == 'c') +
           4 * (key->parent == attempt->root) + 8 * is_required(key);
}

/* A column's name reads better than the constraint's, but only where it picks this key alone. */
static const char *name_for_rule(const struct relation *table, const struct foreign_key *key)
{
    const char *name = key->columns[0]->name;
    for (size_t i = 0; i < table->key_count; i++) {
        const struct foreign_key *other = &table->keys[i];
        for (size_t c = 0; other != key && c < other->column_count; c++)
            if (other->columns[c] == key->columns[0] || strcmp(other->name, name) == 0)
                return key->name;
    }
    return name;
}

/* Returns whether the suggestion is good enough to be a rule. */
static bool suggest_by_key(const struct attempt *attempt, struct table_guess *guess)
{
    struct arena *arena = attempt->guess.arena;
    const struct relation *table = guess->table;
    const struct foreign_key *best = NULL;
    int best_rank = 0;
    bool tied = false;
    for (size_t i = 0; i < table->key_count; i++) {
        int rank = rank_of(attempt, table, &table->keys[i]);
        if (rank > best_rank) {
            best = &table->keys[i];
            best_rank = rank;
            tied = false;
        } else if (best && rank == best_rank && table->keys[i].parent == best->parent) {
            tied = true; /* like a sender and a recipient: either could be the owner */
        }
    }
    if (!best)
        return false;

    const char *doubt = tied                 ? ", but so does another key"
                        : !best->validated   ? ", but is NOT VALID; validate it first"
                        : !is_required(best) ? ", but may be NULL, and such rows would be hidden"
                                             : "";
    const char *why = arena_printf(arena, "points to %s%s", name_of(attempt, best->parent), doubt);
    if (best->column_count == 1 && best->parent_columns[0] == attempt->root_key &&
        can_hold_tenant(attempt->guess.catalog, best->columns[0]))
        suggest(guess, RULE_TENANT_COLUMN, best->columns[0]->name, why);
    else
        suggest(guess, RULE_THROUGH, name_for_rule(table, best), why);
    return !doubt[0];
}

/* A round settles only tables whose parents were settled before it, so the shortest path wins. */
static bool settle_next_level(struct attempt *attempt)
{
    LIST_OF(struct table_guess *) settled = {0};
    for (size_t i = 0; i < attempt->guess.tables.count; i++) {
        struct table_guess *guess = &attempt->guess.tables.items[i];
        if (guess->verdict == GUESS_UNSURE && suggest_by_key(attempt, guess))
            LIST_ADD(attempt->guess.arena, settled, guess);
    }
    for (size_t i = 0; i < settled.count; i++)
        settled.items[i]->verdict = GUESS_RULE;
    return settled.count > 0;
}

static void suggest_by_name(const struct attempt *attempt, struct table_guess *guess)
{
    const struct relation *table = guess->table;
    for (size_t i = 0; i < table->column_count && !guess->why; i++)
        if (weight_of(table->columns[i].name) >= WEIGHT_LIKELY &&
            can_hold_tenant(attempt->guess.catalog, &table->columns[i]))
            suggest(guess, RULE_TENANT_COLUMN, table->columns[i].name,
                    "if this column holds the same tenant ids");

    char wanted[NAME_SIZE];
    char stem[NAME_SIZE];
    stem_of(attempt->guess.tenant_column, wanted);
    stem_of(table->name, stem);
    if (!guess->why && !attempt->root && wanted[0] && relation_column(table, "id") &&
        strncmp(stem, wanted, strlen(wanted) - 1) == 0 && strlen(stem) <= strlen(wanted) + 2)
        suggest(guess, RULE_TENANT_COLUMN, "id", "if this is the table of tenants");
}

static void suggest_sharing_parents(const struct attempt *attempt, const struct relation *table)
{
    for (size_t i = 0; i < table->key_count; i++) {
        struct table_guess *parent = guess_for(attempt, table->keys[i].parent);
        if (parent && parent->verdict == GUESS_UNSURE && !parent->why)
            suggest(parent, RULE_SHARED, NULL,
                    arena_printf(attempt->guess.arena, "if all may read it; used by %s",
                                 name_of(attempt, table)));
    }
}

static void settle_all(struct attempt *attempt)
{
    struct table_guess *tables = attempt->guess.tables.items;
    size_t count = attempt->guess.tables.count;
    for (size_t i = 0; i < count; i++) {
        map_put(&attempt->by_id, &tables[i].table->id, sizeof(oid), &tables[i]);
        settle_by_column(attempt, &tables[i]);
    }
    struct table_guess *root = attempt->root ? guess_for(attempt, attempt->root) : NULL;
    if (root && root->verdict == GUESS_UNSURE &&
        can_hold_tenant(attempt->guess.catalog, attempt->root_key)) {
        suggest(root, RULE_TENANT_COLUMN, attempt->root_key->name,
                "the tenant column points to it");
        root->verdict = GUESS_RULE;
    }
    while (settle_next_level(attempt))
        continue;
    for (size_t i = 0; i < count; i++)
        if (tables[i].verdict == GUESS_UNSURE)
            suggest_by_name(attempt, &tables[i]);
    for (size_t i = 0; i < count; i++)
        if (tables[i].verdict != GUESS_UNSURE)
            suggest_sharing_parents(attempt, tables[i].table);
}

static struct guess guess_with(struct arena *arena, const struct catalog *catalog,
                               const char *tenant_column)
{
    struct attempt attempt = {.guess = {arena, catalog, .tenant_column = tenant_column}};
    for (size_t i = 0; i < catalog->relations.count; i++)
        if (needs_guess(catalog, catalog->relations.items[i]))
            LIST_ADD(arena, attempt.guess.tables,
                     (struct table_guess){.table = catalog->relations.items[i], .kind = RULE_DENY});
    if (tenant_column)
        settle_all(&attempt);
    map_free(&attempt.by_id, NULL);
    return attempt.guess;
}

static int best_first(const void *left, const void *right)
{
    const struct candidate *a = *(struct candidate *const *)left;
    const struct candidate *b = *(struct candidate *const *)right;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    if (a->tables != b->tables)
        return a->tables > b->tables ? -1 : 1;
    return strcmp(a->name, b->name);
}

typedef LIST_OF(struct candidate *) candidate_list;

static candidate_list find_candidates(const struct guess *blank)
{
    struct map by_name = {0};
    candidate_list candidates = {0};
    for (size_t i = 0; i < blank->tables.count; i++) {
        const struct relation *table = blank->tables.items[i].table;
        for (size_t c = 0; c < table->column_count; c++) {
            const struct column *column = &table->columns[c];
            if (weight_of(column->name) == WEIGHT_NONE || !can_hold_tenant(blank->catalog, column))
                continue;
            struct candidate *candidate = map_get_text(&by_name, column->name);
            if (!candidate) {
                candidate = ARENA_NEW(blank->arena, struct candidate);
                candidate->name = column->name;
                map_put_text(&by_name, column->name, candidate);
                LIST_ADD(blank->arena, candidates, candidate);
            }
            candidate->score = ++candidate->tables * weight_of(column->name);
        }
    }
    map_free(&by_name, NULL);
    return candidates;
}

/* The best column has a telling name, and leads to an owner for the most tables. */
static void score_by_reach(struct candidate *candidate, const struct catalog *catalog)
{
    AUTO_ARENA struct arena scratch = {0};
    struct guess guess = guess_with(&scratch, catalog, candidate->name);
    enum name_weight weight = weight_of(candidate->name);
    candidate->score = 0;
    for (size_t i = 0; i < guess.tables.count && candidate->tables * weight > WEIGHT_ANY_ID; i++)
        candidate->score += guess.tables.items[i].verdict != GUESS_UNSURE ? weight : 0;
}

struct guess guess_owners(struct arena *arena, const struct catalog *catalog,
                          const char *tenant_column)
{
    struct guess guess = guess_with(arena, catalog, tenant_column);
    candidate_list candidates = tenant_column ? (candidate_list){0} : find_candidates(&guess);
    if (candidates.count == 0)
        return guess;
    qsort(candidates.items, candidates.count, sizeof *candidates.items, best_first);
    size_t count = candidates.count < MOST_CANDIDATES ? candidates.count : MOST_CANDIDATES;
    for (size_t i = 0; i < count; i++)
        score_by_reach(candidates.items[i], catalog);
    qsort(candidates.items, count, sizeof *candidates.items, best_first);
    if (candidates.items[0]->score == 0)
        return guess;

    guess = guess_with(arena, catalog, candidates.items[0]->name);
    for (size_t i = 1; i < count && i <= MOST_RUNNERS_UP; i++)
        if (candidates.items[i]->score * WEIGHT_LIKELY >= candidates.items[0]->score)
            LIST_ADD(arena, guess.runners_up, candidates.items[i]->name);
    return guess;
}
