#include "setup/init/tenant_column.h"

#include <stdlib.h>
#include <string.h>

#include "common/words.h"
#include "setup/init/owners.h"
#include "setup/names.h"

enum {
    MOST_CANDIDATES = 12,
    MOST_GUESSES = 4,
};

/* How strongly a column's name suggests the tenant. */
enum name_weight {
    WEIGHT_NONE = 0,
    WEIGHT_ANY_ID = 1,
    WEIGHT_POSSIBLE = 2,
    WEIGHT_LIKELY = 4,
    WEIGHT_CERTAIN = 1000,
};

struct candidate {
    const char *name;
    size_t tables;
    size_t score;
};

typedef LIST_OF(struct candidate *) candidate_list;

static enum name_weight weight_of(const char *name)
{
    AUTO_ARENA struct arena arena = {0};
    const char *words = name_words(&arena, name);
    const char *last = strrchr(words, ' ');
    const char *key = last && words_contain("key slug", last + 1)
                          ? name_joined(&arena, arena_copy(&arena, words, (size_t)(last - words)))
                          : name_key_stem(&arena, name);
    const char *stem = key ? key : name_joined(&arena, name);
    if (strcmp(stem, "tenant") == 0)
        return WEIGHT_CERTAIN;
    if (words_contain("organization workspace account company", stem))
        return key ? WEIGHT_LIKELY : WEIGHT_POSSIBLE;
    if (key && words_contain("team customer client shop store site merchant project business firm "
                             "clinic school community realm family household",
                             stem))
        return WEIGHT_POSSIBLE;
    return key ? WEIGHT_ANY_ID : WEIGHT_NONE;
}

bool tenant_column_is_likely(const char *name)
{
    return weight_of(name) >= WEIGHT_LIKELY;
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

static candidate_list find_candidates(const struct draft_tables *tables)
{
    struct map by_name = {0};
    candidate_list candidates = {0};
    for (size_t i = 0; i < tables->count; i++) {
        const struct relation *table = tables->items[i].relation;
        for (size_t c = 0; table->kind != 'v' && c < table->column_count; c++) {
            const struct column *column = &table->columns[c];
            enum name_weight weight = weight_of(column->name);
            if (weight == WEIGHT_NONE || !column_can_hold_tenant(tables->catalog, column))
                continue;
            struct candidate *candidate = map_get_text(&by_name, column->name);
            if (!candidate) {
                candidate = ARENA_NEW(tables->arena, struct candidate);
                candidate->name = column->name;
                map_put_text(&by_name, column->name, candidate);
                LIST_ADD(tables->arena, candidates, candidate);
            }
            candidate->score = ++candidate->tables * weight;
        }
    }
    map_free(&by_name, NULL);
    return candidates;
}

/* The best column has a telling name, and leads to an owner for the most tables. */
struct policy_names tenant_column_guess(struct draft_tables *tables)
{
    struct policy_names guesses = {0};
    candidate_list candidates = find_candidates(tables);
    if (candidates.count == 0)
        return guesses;
    qsort(candidates.items, candidates.count, sizeof *candidates.items, best_first);
    size_t count = candidates.count < MOST_CANDIDATES ? candidates.count : MOST_CANDIDATES;
    for (size_t i = 0; i < count; i++) {
        struct candidate *candidate = candidates.items[i];
        candidate->score = candidate->score > WEIGHT_ANY_ID
                               ? owners_settle(tables, candidate->name) * weight_of(candidate->name)
                               : 0;
    }
    qsort(candidates.items, count, sizeof *candidates.items, best_first);
    for (size_t i = 0; i < count && i < MOST_GUESSES; i++) {
        const struct candidate *candidate = candidates.items[i];
        if (candidate->score && candidate->score * WEIGHT_LIKELY >= candidates.items[0]->score)
            LIST_ADD(tables->arena, guesses, (struct policy_name){.name = candidate->name});
    }
    return guesses;
}
