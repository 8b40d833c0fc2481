#include "verify/total.h"

#include <string.h>

#include "common/words.h"
#include "verify/constants.h"
#include "verify/gates.h"
#include "verify/patterns.h"

enum {
    INTEGER_DIGITS = 19,
    FLOAT_DIGITS = 30,         /* a real holds these without overflow or underflow */
    NUMERIC_DIGITS = 5000,     /* a numeric holds 131,072 before its point, and 16,383 after it */
    LIKE_PATTERN_BYTES = 256,  /* matching recurses at each % */
    JSON_PATTERN_BYTES = 4096, /* containment recurses at each level, which takes 8 of them */
};

#define INTEGERS "int2 int4 int8 "
#define STRINGS "text varchar bpchar name "

static bool is_one_of(const struct catalog *catalog, oid id, const char *names)
{
    const struct type *type = catalog_base_entry(catalog, id);
    return type && type->id < FIRST_USER_OID && words_contain(names, type->name);
}

static bool is_from(const char *extension, const char *names)
{
    return extension && words_contain(names, extension);
}

static const struct type *scalar_of(const struct catalog *catalog, oid id)
{
    const struct type *type = catalog_base_entry(catalog, id);
    return type && (type->element || type->kind == 'r' || type->kind == 'm')
               ? scalar_of(catalog, type->element ? type->element : type->base)
               : type;
}

bool total_comparison(const struct catalog *catalog, oid id, bool has_collation)
{
    const struct type *type = scalar_of(catalog, id);
    /*
     * Text whose collations conflict is refused only when it comes to be compared. Before
     * PostgreSQL 15 "char" counts as text, though it has no collation.
     */
    if (type && type->category == 'S' && !has_collation && !is_one_of(catalog, type->id, "char"))
        return false;
    if (!type || type->id >= FIRST_USER_OID)
        return type && (type->kind == 'e' || (is_from(type->extension, "citext ltree") &&
                                              words_contain("citext ltree", type->name)));
    /* These two have no order, which an array of them finds out only when it is compared. */
    return is_one_of(catalog, id, "xid cid") || strncmp(type->name, "reg", 3) == 0 ||
           words_contain(INTEGERS STRINGS "bool char bytea uuid numeric float4 float8 money date "
                                          "time timetz timestamp timestamptz interval oid tid inet "
                                          "cidr macaddr bit varbit jsonb",
                         type->name);
}

bool total_output(const struct catalog *catalog, oid from, oid to)
{
    const struct type *type = catalog_base_entry(catalog, from);
    return is_one_of(catalog, to, "text varchar") &&
           (is_one_of(catalog, from, INTEGERS "numeric uuid") || (type && type->kind == 'e'));
}

bool total_packing(const struct catalog *catalog, const struct effects *value)
{
    const struct type *type = catalog_base_entry(catalog, value->type);
    return !(value->traits & READS_ROWS) || value->digits ||
           (type && (type->kind == 'e' || type->id == TYPE_UUID ||
                     (type->id < FIRST_USER_OID && type->id != TYPE_NUMERIC &&
                      strchr("BDNT", type->category))));
}

uint32_t total_digits(const struct catalog *catalog, oid id, int32_t typmod)
{
    const struct type *domain = id >= FIRST_USER_OID ? catalog_type_by_id(catalog, id) : NULL;
    if (domain && domain->kind == 'd')
        return total_digits(catalog, domain->base, domain->base_typmod);
    if (type_is_integer(id))
        return INTEGER_DIGITS;
    /* The precision, over a scale of 11 bits that may be negative or the larger of the two. */
    uint32_t both = (uint32_t)typmod - 4;
    return id == TYPE_NUMERIC && typmod >= 4 && (both & 0x7FF) <= both >> 16 ? both >> 16 : 0;
}

/* Changing a text's case, or trimming it, takes several times its size. */
static bool is_short(const struct effects *text)
{
    return text->is_short || text->type == TYPE_NAME || !(text->traits & READS_ROWS);
}

static const char *text_argument(const struct call *call, size_t index)
{
    return constant_text(call->scope->verifier, constant_in(call->nodes[index]));
}

/* Comparing a citext makes a copy of it in lower case, so a long one counts as failing itself. */
static bool compares(struct call *call, struct effects *result)
{
    const struct verifier *verifier = call->scope->verifier;
    for (size_t i = 0; i < 2; i++) {
        struct effects *side = &call->arguments[i];
        if (!total_comparison(verifier->catalog, side->type, call->collation))
            return false;
        if (is_from(scalar_of(verifier->catalog, side->type)->extension, "citext") &&
            !is_short(side)) {
            effects_fail(verifier->arena, side);
            effects_add(verifier->arena, result, side);
        }
    }
    return true;
}

/* LIKE fails on a pattern that ends in its escape, once the rest of the pattern has matched. */
static bool is_sound_like_pattern(const char *pattern)
{
    size_t length = pattern ? strlen(pattern) : 0;
    return pattern && length <= LIKE_PATTERN_BYTES && (!length || pattern[length - 1] != '\\');
}

static bool is_screened(const struct call *call, const struct operator_entry *entry)
{
    return !(call->arguments[1].traits & (VOLATILE | UNSTEADY)) &&
           pattern_is_screened(call->scope->verifier, entry, call->collation, call->nodes[1]);
}

/* A match fails under any other. The snapshot tells which they are only by their columns. */
static bool is_deterministic(const struct catalog *catalog, oid collation)
{
    if (collation < FIRST_USER_OID || !catalog->has_loose_collations)
        return collation != 0;
    for (size_t i = 0; i < catalog->relations.count; i++) {
        const struct relation *table = catalog->relations.items[i];
        for (size_t n = 0; n < table->column_count; n++) {
            if (table->columns[n].collation == collation)
                return !table->columns[n].loose_collation;
        }
    }
    return false;
}

/* All but LIKE itself make a copy of the text, in wide characters or in trigrams. */
static bool matches_text(const struct call *call, const struct operator_entry *entry)
{
    return is_deterministic(call->scope->verifier->catalog, call->collation) &&
           (words_contain("~~ !~~", entry->name) || is_short(&call->arguments[0])) &&
           ((strstr(entry->name, "~~") && is_sound_like_pattern(text_argument(call, 1))) ||
            is_screened(call, entry));
}

/* Not ltree's on arrays, which fail on a null element. */
static bool is_container(const struct catalog *catalog, const struct operator_entry *entry)
{
    const char *types = "anyarray anyrange anymultirange anyelement";
    const struct type *left = catalog_type_by_id(catalog, entry->left);
    return is_one_of(catalog, entry->left, types) ||
           (left && strcmp(left->name, "ltree") == 0 && entry->left == entry->right);
}

static bool is_shallow_json(const struct call *call)
{
    if (!(call->arguments[1].traits & (VOLATILE | UNSTEADY)) &&
        gates_vouch(call->scope, call->nodes[1], true))
        return true;
    const struct node *datum = constant_datum(call->scope->verifier, constant_in(call->nodes[1]));
    return datum && datum->length <= JSON_PATTERN_BYTES;
}

bool total_operator(struct call *call, const struct operator_entry *entry, struct effects *result)
{
    const struct catalog *catalog = call->scope->verifier->catalog;
    const char *name = entry->name;
    if (call->count != 2 ||
        (entry->id >= FIRST_USER_OID && !is_from(entry->extension, "citext ltree pg_trgm")))
        return false;
    /* Privileges have no order, but a NATURAL JOIN of catalogs tests them for equality. */
    if (call->arguments[0].type == TYPE_ACLITEM_ARRAY && words_contain("= <>", name))
        return true;
    if (words_contain("= <> < <= > >= ~<~ ~>=~", name))
        return compares(call, result);
    if (words_contain("~~ !~~ ~~* !~~* ~ ~* % @@", name))
        return is_one_of(catalog, entry->left, STRINGS) ? matches_text(call, entry)
                                                        : is_screened(call, entry);
    /* Not ->>: a small value that holds large numbers can be over 1 GB of text. */
    if (entry->left == TYPE_JSONB)
        return words_contain("-> #> ? ?| ?&", name) ||
               (strcmp(name, "@>") == 0 && is_shallow_json(call));
    if (words_contain("@> <@ &&", name))
        return is_container(catalog, entry) && compares(call, result);
    uint32_t digits = call->arguments[0].digits + call->arguments[1].digits;
    if (entry->left != TYPE_NUMERIC || entry->right != TYPE_NUMERIC ||
        !words_contain("+ - *", name) || !call->arguments[0].digits || !call->arguments[1].digits ||
        digits > NUMERIC_DIGITS)
        return false;
    result->digits = digits;
    return true;
}

/* Functions of one argument, by their names and its types. A cast has its result's name. */
static const struct {
    const char *names;
    const char *types;
} unary[] = {
    {"int4", "int2 bool"},
    {"oid", "int2"},
    {"int8", "int2 int4 oid"},
    {"numeric float4 float8 sum avg", INTEGERS},
    {"float8", "float4"},
    {"abs", "numeric"},
    {"text varchar", STRINGS "bool char"},
    {"name bpchar length char_length", STRINGS},
    {"date", "timestamp timestamptz"},
    {"min max", INTEGERS STRINGS "numeric date timestamp timestamptz"},
    {"bool_and bool_or every", "bool"},
    {"jsonb_typeof", "jsonb"},
    {"cardinality", "anyarray"},
};

static bool is_total_unary(const struct call *call, const struct function *function,
                           struct effects *result)
{
    const struct catalog *catalog = call->scope->verifier->catalog;
    const struct effects *argument = &call->arguments[0];
    const char *name = function->name;
    bool adds_up = words_contain("sum avg", name);
    if (function->result == TYPE_NUMERIC && argument->digits &&
        (adds_up || words_contain("numeric abs min max", name)))
        result->digits = argument->digits + (adds_up ? 2 * INTEGER_DIGITS : 0);
    result->is_short = words_contain("text varchar bpchar", name) && is_short(argument);
    for (size_t i = 0; i < COUNT_OF(unary); i++) {
        if (words_contain(unary[i].names, name) &&
            is_one_of(catalog, function->arguments[0], unary[i].types))
            return !words_contain("min max", name) ||
                   total_comparison(catalog, argument->type, call->collation);
    }
    if (function->arguments[0] == TYPE_NUMERIC && argument->digits)
        return adds_up ||
               (words_contain("float4 float8", name) && argument->digits <= FLOAT_DIGITS);
    return function->arguments[0] == TYPE_TEXT && is_short(argument) &&
           (words_contain("btrim ltrim rtrim", name) ||
            (words_contain("lower upper", name) && call->collation));
}

/* date_part() on a date casts it to a timestamp, whose range is smaller. */
static bool extracts(const struct call *call, const struct function *function)
{
    const char *unit = text_argument(call, 0);
    oid source = function->arguments[1];
    if (!unit || (source != TYPE_TIMESTAMP && source != TYPE_TIMESTAMPTZ &&
                  (source != TYPE_DATE || strcmp(function->name, "extract") != 0)))
        return false;
    return words_contain("year quarter month week day dow isodow doy epoch", unit) ||
           (source != TYPE_DATE && words_contain("hour minute second", unit));
}

bool total_function(const struct call *call, const struct function *function,
                    struct effects *result)
{
    if (function->id >= FIRST_USER_OID || call->count != function->argument_count)
        return false;
    if (words_contain("count num_nulls", function->name))
        return true;
    if (call->count == 0)
        return words_contain("now transaction_timestamp statement_timestamp current_schema "
                             "current_database row_number rank dense_rank",
                             function->name);
    if (call->count == 1)
        return is_total_unary(call, function, result);
    return call->count == 2 && words_contain("date_part extract", function->name) &&
           extracts(call, function);
}
