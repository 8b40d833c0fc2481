#include "rewrite/analyse/sequences.h"

#include <string.h>

#include "common/words.h"
#include "policy/ownership.h"
#include "rewrite/analyse/tables.h"
#include "rewrite/catalogs/operands.h"
#include "rewrite/model/facts.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/literals.h"
#include "rewrite/text/sql.h"

/* The table in pg_get_serial_sequence('orders', 'id'), if tenants own its rows. */
static const struct relation *table_of_serial(const struct text *text, const Node *node)
{
    const PgQuery__FuncCall *call = NODE_IS(node, FUNC_CALL) ? node->func_call : NULL;
    if (!call || !call->n_args ||
        strcmp(tree_string(call->funcname[call->n_funcname - 1]), "pg_get_serial_sequence") != 0)
        return NULL;
    const char *written = literal_under_casts(text, call->args[0]);
    const struct relation *table = written ? tables_find_by_text(text->analysis, written) : NULL;
    return table && relation_is_owned(table) && !table->conceals_sequence ? table : NULL;
}

/* The whole argument becomes a literal, so what was noted about its casts is dropped. */
static const struct relation *named_sequence(struct text *text, const PgQuery__FuncCall *call,
                                             const char *written)
{
    const struct relation *sequence = tables_find_by_text(text->analysis, written);
    if (!sequence || sequence->access != ACCESS_SEQUENCE) {
        refusal_hint(refuse(text, tree_location(tree_unwrap(&call->args[0]->base)), "42P01",
                            RULE_NAME_UNKNOWN_TABLE, "relation \"%s\" does not exist", written),
                     "Only the sequence of a column can be used; pg_get_serial_sequence(table, "
                     "column) gives its name.");
        return NULL;
    }
    struct range range = layout_argument(text, call, 0);
    while (text->facts.count &&
           text->facts.items[text->facts.count - 1].range.first >= range.first &&
           text->facts.items[text->facts.count - 1].range.end <= range.end)
        text->facts.count--;
    FACT(text, CHECKED_VALUE, range, .name = sql_relation(text->analysis, sequence));
    return sequence;
}

static void check_nextval(struct text *text, const PgQuery__FuncCall *call)
{
    struct analysis *analysis = text->analysis;
    require_write(text, call->location, "nextval()");
    analysis->statement.flags |= STATEMENT_WRITES;
    const char *written = literal_under_casts(text, call->args[0]);
    const struct relation *source =
        written ? named_sequence(text, call, written) : table_of_serial(text, call->args[0]);
    if (source)
        analysis_note_relation(analysis, source);
    else
        refusal_hint(refuse(text, call->location, SQLSTATE_NOT_ALLOWED, "function",
                            "the first argument of nextval must be a string literal"),
                     "Write the name in quotes, not as a parameter or an expression.");
}

static void note_last_value(struct text *text, const PgQuery__FuncCall *call,
                            const struct relation *source, struct value *whole)
{
    size_t first = token_at(text, call->location);
    struct range range = {first, token_after(text, first + 2 * call->n_funcname - 1)};
    FACT(text, LAST_VALUE, range, .relation = source);
    text->analysis->statement.flags |= STATEMENT_READS_SEQUENCES;
    text->analysis->varies_between_fetches = true;
    whole->traits |= TRAIT_RENAMED;
}

static void check_currval(struct text *text, const PgQuery__FuncCall *call,
                          const struct value *argument, struct value *whole)
{
    const char *written = literal_under_casts(text, call->args[0]);
    if (written) {
        note_last_value(text, call, named_sequence(text, call, written), whole);
        return;
    }
    struct operand operand = {text, call->args[0], layout_argument(text, call, 0), argument, whole};
    operand_keep_object(&operand, naming_find("regclass"));
    whole->traits |= TRAIT_SUBQUERY | TRAIT_COSTLESS;
    note_last_value(text, call, table_of_serial(text, call->args[0]), whole);
}

bool sequences_call(struct text *text, const PgQuery__FuncCall *call, const char *name,
                    const struct value *arguments, struct value *whole)
{
    if (!words_contain(call->n_args ? "nextval currval" : "lastval", name) || call->n_args > 1)
        return false;
    if (!call->n_args && text->analysis->catalog->conceals_sequences)
        return false;
    if (text->analysis->refused)
        return true;
    if (strcmp(name, "nextval") == 0)
        check_nextval(text, call);
    else if (call->n_args)
        check_currval(text, call, arguments, whole);
    else
        note_last_value(text, call, NULL, whole);
    return true;
}
