#include "policy/key_lookup.h"

#include <string.h>

#include "common/words.h"
#include "policy/tree_text.h"

static bool only_compares(const struct catalog *catalog, const char *tree)
{
    for (const char *at = tree; at && (at = tree_text_next(at)); at++) {
        const struct operator_entry *entry =
            catalog_operator_by_id(catalog, tree_text_number(at, ":opno"));
        if (entry ? entry->id >= FIRST_USER_OID || !words_contain("= <> < <= > >=", entry->name)
                  : !tree_text_is(at, "VAR CONST RELABELTYPE BOOLEXPR NULLTEST BOOLEANTEST "
                                      "ARRAYEXPR ARRAYCOERCEEXPR CASETESTEXPR COALESCEEXPR"))
            return false;
    }
    return true;
}

/* A partition's index lacks the other partitions' rows, and an invalid index may lack any. */
bool key_can_be_looked_up(const struct catalog *catalog, const struct unique_key *key)
{
    bool has_met_all = key->is_valid && !key->partition_sql;
    bool is_one_test = !key->predicate_tree || !strstr(key->predicate_tree, "{BOOLEXPR");
    return (has_met_all || only_compares(catalog, key->expression_trees)) &&
           ((has_met_all && is_one_test) || only_compares(catalog, key->predicate_tree));
}
