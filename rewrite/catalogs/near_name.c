/*
 * Guarantees that a suggestion follows only the name as it was written, and what the catalogs show.
 * Finding the nearest of all tables, and keeping quiet when that one is hidden, would let
 *
 *     TABLE orders_x
 *
 * tell, by no longer suggesting `orders`, that something nearer exists.
 */
#include "rewrite/catalogs/near_name.h"

#include <ctype.h>
#include <string.h>

#include "rewrite/catalogs/shown.h"
#include "rewrite/text/qualified_name.h"
#include "rewrite/text/sql.h"

enum {
    NAME_BYTES = 63,
    MOST_EDITS = 3,
    BYTES_PER_EDIT = 3,
};

static bool same_letter(char left, char right)
{
    return tolower((unsigned char)left) == tolower((unsigned char)right);
}

static size_t least(size_t left, size_t right)
{
    return left < right ? left : right;
}

/* The bytes to add, drop, change or swap with a neighbour. Case does not count. */
static size_t edit_distance(const char *from, const char *to)
{
    size_t rows = strnlen(from, NAME_BYTES);
    size_t columns = strnlen(to, NAME_BYTES);
    uint8_t edits[NAME_BYTES + 1][NAME_BYTES + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t n = 0; n <= columns; n++) {
            size_t best = i + n;
            if (i && n)
                best = least(least(edits[i - 1][n], edits[i][n - 1]) + 1,
                             edits[i - 1][n - 1] + !same_letter(from[i - 1], to[n - 1]));
            if (i > 1 && n > 1 && same_letter(from[i - 1], to[n - 2]) &&
                same_letter(from[i - 2], to[n - 1]))
                best = least(best, edits[i - 2][n - 2] + 1);
            edits[i][n] = (uint8_t)best;
        }
    }
    return edits[rows][columns];
}

/* Whether the name, with this schema or none, leads to a relation of that name in `schema`. */
static bool searches(const struct text *text, const char *qualifier, const char *schema)
{
    struct qualified_name name = {*qualifier ? qualifier : NULL, ""};
    const char *place;
    for (size_t i = 0;
         (place = qualified_name_place(text->analysis, text_search_path(text), name, i)); i++) {
        if (strcmp(place, schema) == 0)
            return true;
    }
    return false;
}

void near_name_suggest(const struct text *text, const PgQuery__RangeVar *name,
                       struct refusal *refusal)
{
    struct analysis *analysis = text->analysis;
    const struct relation *nearest = NULL;
    /* An edit counts twice, and another schema once. */
    size_t best = 2 * (least(strlen(name->relname) / BYTES_PER_EDIT, MOST_EDITS) + 1);
    for (size_t i = 0; i < analysis->catalog->relations.count; i++) {
        const struct relation *relation = analysis->catalog->relations.items[i];
        if (relation->id < FIRST_USER_OID || relation->access == ACCESS_NONE ||
            relation->kind == 'S' || !shown_contains(analysis, "pg_class", relation->id))
            continue;
        bool is_searched = searches(text, name->schemaname, relation->schema);
        size_t distance = 2 * edit_distance(name->relname, relation->name) + !is_searched;
        /* A view that has just failed is no repair for itself. */
        if (distance < best && !(is_searched && strcmp(name->relname, relation->name) == 0)) {
            best = distance;
            nearest = relation;
        }
    }
    if (!nearest)
        return;
    bool is_bare = !*name->schemaname && searches(text, "", nearest->schema);
    refusal_hint(refusal, "Did you mean %s?",
                 is_bare ? sql_name(analysis, nearest->name) : sql_relation(analysis, nearest));
}
