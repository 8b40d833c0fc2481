#include "rewrite/model/safety.h"

#include <string.h>

#include "common/words.h"
#include "rewrite/model/types.h"
#include "rewrite/text/literals.h"

enum {
    FLOAT_DIGITS = 30,        /* converts to a real without overflow or underflow */
    ARITHMETIC_DIGITS = 5000, /* far below numeric's limits of 131,072 and 16,383 */
    LONGEST_PATTERN = 256,    /* LIKE recurses once for each % */
    LONGEST_JSON = 400, /* nests no deeper than JSON_PATTERN_DEPTH, and is stored in under 4 KB */
    C_COLLATION = 950,  /* that of the type `name`, and so of the catalogs */
};

static oid base_of(const struct analysis *analysis, const struct value *value)
{
    return catalog_base_type(analysis->catalog, value->type);
}

static bool is_citext(const struct catalog *catalog, oid id)
{
    const struct type *type = catalog_type_by_id(catalog, id);
    return type && type->extension && strcmp(type->extension, "citext") == 0;
}

static bool is_ltree(const struct type *type)
{
    return type && type->extension && strcmp(type->extension, "ltree") == 0 &&
           strcmp(type->name, "ltree") == 0;
}

/* Changing a text's case, or trimming it, takes some times its size, and fails beyond 1 GB. */
static bool is_short(const struct analysis *analysis, const struct value *text)
{
    const struct column *column = value_source(text)->column;
    return base_of(analysis, text) == TYPE_NAME ||
           (column && (column->typmod > 0 || column->indexing.is_short));
}

/*
 * Whether the database has a cast of its own, which may fail, that the server applies unasked in
 * this context or a wider one. A type of 0 stands for any.
 */
static bool has_own_cast(const struct catalog *catalog, oid source, oid target, char context)
{
    for (size_t i = 0; i < catalog->casts.count; i++) {
        const struct cast *cast = &catalog->casts.items[i];
        if (cast->id >= FIRST_USER_OID && (cast->context == 'i' || cast->context == context) &&
            (!source || cast->source == source) && (!target || cast->target == target) &&
            !(is_citext(catalog, cast->source) && type_is_string(cast->target)))
            return true;
    }
    return false;
}

static oid scalar_of(const struct analysis *analysis, const struct value *value)
{
    const struct type *type = catalog_base_entry(analysis->catalog, value->type);
    return !type ? 0
                 : catalog_base_type(analysis->catalog, type->element ? type->element : type->id);
}

/* Whether the server might bring a value to the type of what it meets by such a cast. */
static bool may_be_converted(const struct analysis *analysis, const struct value *value,
                             const struct value *other)
{
    oid type = base_of(analysis, value);
    oid other_type = base_of(analysis, other);
    if (type == TYPE_UNKNOWN)
        return value->is_parameter &&
               has_own_cast(analysis->catalog, 0, scalar_of(analysis, other), 'i');
    bool needs_none = type == other_type || (type_is_string(type) && type_is_string(other_type)) ||
                      (other_type == TYPE_UNKNOWN && !other->is_parameter);
    if (needs_none && type < FIRST_USER_OID)
        return false;
    return has_own_cast(analysis->catalog, type, 0, 'i') ||
           has_own_cast(analysis->catalog, scalar_of(analysis, value), 0, 'i');
}

bool safety_of_truth(const struct analysis *analysis, const struct value *value)
{
    oid type = base_of(analysis, value);
    if (type == TYPE_BOOL || (type == TYPE_UNKNOWN && !value->is_parameter))
        return true;
    return !has_own_cast(analysis->catalog, 0, TYPE_BOOL, 'a');
}

static bool has_fixed_size(const struct analysis *analysis, const struct value *value)
{
    const struct type *type = catalog_base_entry(analysis->catalog, value->type);
    return value->digits || (type && (type->kind == 'e' || type->id == TYPE_UUID ||
                                      (type->id != TYPE_NUMERIC && type->id < FIRST_USER_OID &&
                                       strchr("BDNT", type->category))));
}

/* Literals and parameters are limited by the size of their messages, unless one is repeated. */
bool safety_of_packing(const struct analysis *analysis, const struct value *values, size_t count)
{
    uint32_t last_parameter = 0;
    for (size_t i = 0; i < count; i++) {
        if (values[i].parameter > last_parameter)
            last_parameter = values[i].parameter;
        else if (value_has(&values[i], TRAIT_VARIES) && !has_fixed_size(analysis, &values[i]))
            return false;
    }
    return true;
}

bool safety_is_reviewed(const struct operator_entry *entry)
{
    return entry->id < FIRST_USER_OID ||
           (entry->extension && words_contain("citext ltree pg_trgm", entry->extension));
}

bool safety_is_comparison(const char *operator_name)
{
    return words_contain("= <> < <= > >=", operator_name);
}

/*
 * The types whose comparisons PostgreSQL marks leakproof, and those that are not marked but were
 * read and cannot fail: numeric, enums, jsonb, citext, ltree, and arrays and ranges of any of
 * these.
 */
static bool compares_safely(const struct catalog *catalog, oid id)
{
    const struct type *type = catalog_base_entry(catalog, id);
    if (!type)
        return false;
    /* These have no order, which an array of them finds out only when it is compared. */
    oid element = catalog_base_type(catalog, type->element);
    if (element == TYPE_XID || element == TYPE_CID)
        return false;
    if (type->element || type->kind == 'r' || type->kind == 'm')
        return compares_safely(catalog, type->element ? type->element : type->base);
    if (type->id >= FIRST_USER_OID)
        return type->kind == 'e' || is_citext(catalog, type->id) || is_ltree(type);
    return strncmp(type->name, "reg", 3) == 0 ||
           words_contain("int4 int8 text varchar uuid bool timestamptz timestamp date numeric int2 "
                         "float4 float8 bpchar name char bytea oid tid xid cid time timetz "
                         "interval money inet cidr macaddr bit varbit jsonb",
                         type->name);
}

bool safety_may_narrow(const struct analysis *analysis, const struct value *other)
{
    oid type = base_of(analysis, other);
    return !type || type_is_float(type) || type == TYPE_OID ||
           value_has(other, TRAIT_NAMES_OBJECTS) ||
           has_own_cast(analysis->catalog, 0, scalar_of(analysis, other), 'i');
}

bool safety_is_long_citext(const struct analysis *analysis, const struct value *value)
{
    return is_citext(analysis->catalog, scalar_of(analysis, value)) && value->reads.count &&
           !is_short(analysis, value);
}

bool safety_of_compared(struct analysis *analysis, const struct value *side,
                        const struct value *other)
{
    oid type = base_of(analysis, side);
    oid other_type = base_of(analysis, other);
    if (may_be_converted(analysis, side, other))
        return false;
    /* A parameter can be declared with any type that the other side leaves open. */
    if (type == TYPE_UNKNOWN)
        return !side->is_parameter || (compares_safely(analysis->catalog, other_type) &&
                                       !safety_may_narrow(analysis, other));
    if (!compares_safely(analysis->catalog, type) || value_collations_conflict(side, other))
        return false;
    if (safety_is_long_citext(analysis, side))
        return false;
    if (side->collation && side->collation != C_COLLATION &&
        side->collation != EXPLICIT_COLLATION && other->is_parameter)
        analysis->statement.flags |= STATEMENT_COLLATES_PARAMETER;
    bool other_is_literal = other_type == TYPE_UNKNOWN && !other->is_parameter;
    /* Beside a float a numeric is cast, which fails on extreme values and quotes them. */
    if (type == TYPE_NUMERIC)
        return other_is_literal || type_is_exact_number(other_type) ||
               (side->digits && side->digits <= FLOAT_DIGITS);
    /* Beside an oid a bigint is cast, which fails on large values. */
    if (type == TYPE_INT8 && other->is_parameter)
        analysis->statement.flags |= STATEMENT_COMPARES_BIGINT_PARAMETER;
    return type != TYPE_INT8 || other_type == TYPE_UNKNOWN || type_is_exact_number(other_type) ||
           type_is_float(other_type);
}

struct list_type safety_list_type(struct analysis *analysis, const struct value *items,
                                  size_t count)
{
    struct list_type list = {.type = TYPE_UNKNOWN};
    struct value collated = {0};
    for (size_t i = 0; i < count; i++) {
        oid type = base_of(analysis, &items[i]);
        list.has_parameter |= items[i].is_parameter;
        if (type != TYPE_UNKNOWN)
            list.type = list.type == TYPE_UNKNOWN ? type : type_in_common(list.type, type);
        if (value_collations_conflict(&collated, &items[i]))
            list.type = 0;
        else if (items[i].collation)
            collated = items[i];
    }
    return list;
}

/* Whichever type of its family a parameter is declared with, the cast to the widest is safe. */
static bool widens_safely(const struct catalog *catalog, oid id)
{
    const struct type *type = catalog_type_by_id(catalog, id);
    return type &&
           (type->category == 'S' || type->kind == 'e' || id == TYPE_UUID || id == TYPE_BOOL);
}

static void note_listed_number(struct analysis *analysis, uint32_t parameter)
{
    struct template_statement *statement = &analysis->statement;
    if (!statement->first_listed_parameter || parameter < statement->first_listed_parameter)
        statement->first_listed_parameter = parameter;
    if (parameter > statement->last_listed_parameter)
        statement->last_listed_parameter = parameter;
}

bool safety_of_listed(struct analysis *analysis, struct list_type list, const struct value *item,
                      const Node *node)
{
    oid type = base_of(analysis, item);
    /* `id IN ($1, $2)` has to keep its index, so parameters.c sees to the types declared there. */
    if (NODE_IS(node, PARAM_REF) && type_is_exact_number(list.type)) {
        note_listed_number(analysis, node->param_ref->number);
        return true;
    }
    if (item->is_parameter)
        return widens_safely(analysis->catalog, list.type);
    if (type == TYPE_UNKNOWN || (list.type && !list.has_parameter))
        return true;
    /* The planner casts a constant at once, unless the result depends on the time zone. */
    if (!value_has(item, TRAIT_VARIES))
        return type != TYPE_DATE && type != TYPE_TIMESTAMP;
    return type == TYPE_INT2 || type == TYPE_INT4 || widens_safely(analysis->catalog, list.type);
}

bool safety_of_cast(const struct catalog *catalog, const struct value *from, oid to)
{
    oid type = catalog_base_type(catalog, from->type);
    const struct type *entry = catalog_type_by_id(catalog, type);
    const struct cast *cast = catalog_cast(catalog, type, to);
    if (cast && cast->id >= FIRST_USER_OID && cast->function)
        return false;
    if (to == TYPE_TEXT || to == TYPE_VARCHAR)
        return type_is_string(type) || type_is_exact_number(type) || type == TYPE_UUID ||
               type == TYPE_BOOL || (entry && entry->kind == 'e');
    if (type_is_exact_number(to))
        return type_is_exact_number(type) && type_in_common(type, to) == to;
    if (type_is_float(to))
        return type_is_exact_number(type) && from->digits && from->digits <= FLOAT_DIGITS;
    return type == to || (to == TYPE_DATE && type_is_timestamp(type));
}

/* LIKE fails on a pattern that ends in its escape, and only once the rest of it has matched. */
static bool is_safe_like(const struct text *text, const struct value *left,
                         const Node *pattern_node)
{
    const struct analysis *analysis = text->analysis;
    const char *pattern = literal_string(text, pattern_node);
    if (!pattern || !type_is_string(base_of(analysis, left)) ||
        value_has(left, TRAIT_LOOSE_COLLATION))
        return false;
    size_t length = strlen(pattern);
    return length <= LONGEST_PATTERN && (!length || pattern[length - 1] != '\\');
}

/* A short literal is judged here. Any other pattern is marked, and tested before the scan. */
static bool is_safe_containment(const struct text *text, struct value *pattern, const Node *node)
{
    const char *json = literal_string(text, NODE_IS(node, TYPE_CAST) ? node->type_cast->arg : node);
    if (json && strlen(json) <= LONGEST_JSON && !value_has(pattern, TRAIT_FAILS))
        return true;
    pattern->is_json_pattern = true;
    value_may_fail(pattern);
    return node != NULL;
}

/* The range type of a range or of a multirange, or NULL. */
static const struct type *range_of(const struct catalog *catalog, const struct type *type)
{
    if (type && type->kind == 'm')
        return catalog_type_by_id(catalog, type->base);
    return type && type->kind == 'r' ? type : NULL;
}

/* Whether @>, <@ and && between these only compare. Not ltree's on arrays, which fail on a null. */
static bool is_safe_overlap(struct analysis *analysis, const struct value *container,
                            const struct value *other)
{
    const struct catalog *catalog = analysis->catalog;
    const struct type *type = catalog_base_entry(catalog, container->type);
    const struct type *other_type = catalog_base_entry(catalog, other->type);
    const struct type *range = range_of(catalog, type);
    if (!type || is_ltree(catalog_base_entry(catalog, type->element)) ||
        !(range || type->element || is_ltree(type)))
        return false;
    /* These operators are polymorphic, so the server casts neither side to fit the other. */
    if (!other_type)
        return !is_ltree(type) && safety_of_compared(analysis, container, other);
    bool fits =
        other_type == type || other->type == TYPE_UNKNOWN ||
        (range && (range_of(catalog, other_type) == range || other_type->id == range->base));
    return fits && safety_of_compared(analysis, container, other) &&
           (!other_type->element || safety_of_compared(analysis, other, container));
}

bool safety_of_operator(const struct text *text, const char *name, const struct value *left,
                        struct value *right, const Node *right_node, uint32_t *digits)
{
    struct analysis *analysis = text->analysis;
    oid left_type = base_of(analysis, left);
    oid right_type = base_of(analysis, right);
    if (may_be_converted(analysis, left, right) || may_be_converted(analysis, right, left) ||
        (right->is_parameter && has_own_cast(analysis->catalog, 0, 0, 'i')))
        return false;
    if (words_contain("~~ !~~ ~~* !~~*", name))
        return is_safe_like(text, left, right_node) &&
               (!strchr(name, '*') || is_short(analysis, left));
    /* ->> is not here: a small value with large numbers in it can be over 1 GB of text. */
    if (left_type == TYPE_JSONB)
        return words_contain("-> #> ? ?| ?&", name) ||
               (strcmp(name, "@>") == 0 && is_safe_containment(text, right, right_node));
    if (words_contain("@> <@ &&", name))
        return is_safe_overlap(analysis, left, right) || is_safe_overlap(analysis, right, left);
    /* Integers overflow; numerics of bounded size do not. */
    if (!words_contain("+ - *", name) || !left->digits || !right->digits ||
        type_in_common(left_type, right_type) != TYPE_NUMERIC ||
        left->digits + right->digits > ARITHMETIC_DIGITS)
        return false;
    *digits = left->digits + right->digits;
    return true;
}

/* date_part() is not safe on a date, which it casts to a timestamp. */
static bool is_safe_field(const struct text *text, const char *name, const Node *unit_node,
                          const struct value *source)
{
    const struct analysis *analysis = text->analysis;
    oid type = base_of(analysis, source);
    const char *unit = literal_string(text, unit_node);
    if (!unit || !(type_is_timestamp(type) || (type == TYPE_DATE && strcmp(name, "extract") == 0)))
        return false;
    return words_contain("year quarter month week day dow isodow doy epoch", unit) ||
           (type_is_timestamp(type) && words_contain("hour minute second", unit));
}

static bool is_safe_aggregate(const char *name, oid type, const struct value *argument,
                              struct value *result)
{
    if (words_contain("min max", name)) {
        result->digits = argument->digits;
        return type_is_exact_number(type) || type_is_timestamp(type) || type_is_string(type) ||
               type == TYPE_DATE;
    }
    if (!words_contain("sum avg", name) || !argument->digits)
        return false;
    result->digits = argument->digits + 2 * INTEGER_DIGITS;
    return true;
}

bool safety_of_function(const struct text *text, const char *name, const struct value *arguments,
                        Node *const *nodes, size_t count, struct value *result)
{
    const struct analysis *analysis = text->analysis;
    if (strcmp(name, "count") == 0)
        return true;
    if (!count)
        return words_contain("now transaction_timestamp statement_timestamp row_number rank "
                             "dense_rank current_schema current_database",
                             name);
    oid first = base_of(analysis, &arguments[0]);
    if (count == 2 && words_contain("date_part extract", name))
        return is_safe_field(text, name, nodes[0], &arguments[1]);
    if (count != 1)
        return false;
    if (words_contain("bool_and bool_or every", name))
        return first == TYPE_BOOL;
    if (words_contain("length char_length", name))
        return type_is_string(first);
    if (words_contain("lower upper btrim ltrim rtrim", name))
        return type_is_string(first) && is_short(analysis, &arguments[0]);
    if (strcmp(name, "abs") == 0 && first == TYPE_NUMERIC) {
        result->digits = arguments[0].digits;
        return true;
    }
    return (strcmp(name, "jsonb_typeof") == 0 && first == TYPE_JSONB) ||
           (strcmp(name, "cardinality") == 0 && first && scalar_of(analysis, arguments) != first) ||
           is_safe_aggregate(name, first, &arguments[0], result);
}
