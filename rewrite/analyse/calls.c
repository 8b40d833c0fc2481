#include "rewrite/analyse/calls.h"

#include <string.h>

#include "common/words.h"
#include "policy/built_ins.h"
#include "rewrite/analyse/calls_special.h"
#include "rewrite/analyse/casts.h"
#include "rewrite/analyse/expression.h"
#include "rewrite/analyse/sequences.h"
#include "rewrite/catalogs/catalogs.h"
#include "rewrite/catalogs/text_search.h"
#include "rewrite/model/facts.h"
#include "rewrite/model/safety.h"
#include "rewrite/text/coverage.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/sql.h"

enum {
    EXTRACT_FUNCTION_SINCE = 140000
};

struct call {
    const struct text *text;
    struct qualified_name name;
    int32_t location;
    const struct value *arguments;
    size_t count;      /* with the keys of WITHIN GROUP */
    size_t parameters; /* JDBC passes an OUT argument as a parameter, which the server drops */
    bool by_position;
    bool special; /* its built-in overloads have been checked by their arguments */
    LIST_OF(const struct function *) candidates;
};

static void note_call(struct analysis *analysis, const struct function *function)
{
    bool is_own = function->id >= FIRST_USER_OID && !function->constructs_range;
    /* Whatever volatility it declares, code of the database's own can change the session. */
    if ((is_own && (!function->extension || function->volatility == 'v')) ||
        strstr(function->name, "advisory_lock") ||
        words_contain("random random_normal", function->name))
        analysis->statement.flags |= STATEMENT_LEAVES_STATE;
    /* pg_trgm's older way to SET pg_trgm.similarity_threshold. */
    if (function->extension && strcmp(function->name, "set_limit") == 0)
        analysis->statement.flags |= STATEMENT_CHANGES_SETTINGS;
    analysis->varies_between_fetches |=
        words_contain("statement_timestamp current_schemas pg_my_temp_schema", function->name);
    if (words_contain("array_sample array_shuffle", function->name))
        analysis->statement.flags |= STATEMENT_SHUFFLES;
    if (is_own && !function->extension && function->may_be_inlined)
        analysis->statement.flags |= STATEMENT_HIDES_DEFINITIONS;
}

unsigned calls_traits(struct analysis *analysis, const struct function *function)
{
    if (!function)
        return 0;
    note_call(analysis, function);
    if (function->volatility == 'i')
        return function->returns_set ? TRAIT_VARIES | TRAIT_IN_PLACE : 0;
    if (function->volatility == 's')
        return TRAIT_VARIES | (function->id >= FIRST_USER_OID ? TRAIT_IN_PLACE : 0);
    return TRAIT_VARIES | TRAIT_VOLATILE;
}

void calls_set_result(struct analysis *analysis, struct value *value, oid declared,
                      const struct value *first)
{
    const struct type *type = catalog_type_by_id(analysis->catalog, declared);
    analysis_note_type(analysis, declared);
    if (type && type->kind == 'p' && strncmp(type->name, "any", 3) == 0) {
        /* Only the cases in which the first argument settles it. */
        const struct type *given = first && first->type != TYPE_UNKNOWN
                                       ? catalog_base_entry(analysis->catalog, first->type)
                                       : NULL;
        declared = 0;
        if (given && strcmp(type->name, "anyarray") == 0)
            declared = given->element ? given->id : given->array;
        else if (given && strcmp(type->name, "anyenum") == 0)
            declared = given->id;
    }
    value_set_type(analysis, value, declared, -1);
}

static bool takes_this_many(const struct function *function, const struct call *call)
{
    size_t least = function->argument_count - function->default_count;
    /* An ordered-set aggregate that ends in VARIADIC counts its arguments differently. */
    return (call->count >= least || (function->variadic && function->kind == 'a')) &&
           (function->variadic || call->count - call->parameters <= function->argument_count);
}

static bool is_allowed(const struct call *call, const struct function *function)
{
    return function->allowed || (call->special && function->id < FIRST_USER_OID);
}

static void refuse_call(const struct call *call, const struct function *denied)
{
    const struct text *text = call->text;
    if (denied && denied->id < FIRST_USER_OID) {
        refusal_hint(refuse(text, call->location, SQLSTATE_NOT_ALLOWED, "function",
                            "permission denied for function %s", denied->name),
                     "It could reach other tenants' data, the server, or state that all share.");
        return;
    }
    /* One that is not allowed looks like one that does not exist. */
    struct refusal *refusal = refuse(text, call->location, "42883", "unknown-function",
                                     "function %s does not exist", call->name.name);
    refusal_hint(refusal,
                 "Only built-in functions, and those that the configuration lists, can be "
                 "called.%s",
                 text->analysis->catalog->server_version / 10000 > parser_version() / 10000
                     ? sql_printf(text->analysis,
                                  " Syntax newer than PostgreSQL %d is not understood.",
                                  parser_version() / 10000)
                     : "");
    if (denied)
        refusal_reason(refusal, "%s.%s is not in `functions`", denied->schema, denied->name);
}

static size_t exact_arguments(const struct call *call, const struct function *function)
{
    size_t exact = 0;
    for (size_t i = 0; call->by_position && i < call->count && i < function->argument_count; i++)
        exact += catalog_base_type(call->text->analysis->catalog, call->arguments[i].type) ==
                 function->arguments[i];
    return exact;
}

static bool is_viable(const struct call *call, const struct function *function)
{
    size_t fixed = function->argument_count - function->variadic;
    for (size_t i = 0; call->by_position && i < call->count && i < fixed; i++) {
        if (!value_may_pass(call->text->analysis, &call->arguments[i], function->arguments[i]))
            return false;
    }
    return true;
}

/* The server prefers the candidates that match the most arguments exactly. */
static void keep_best(struct call *call)
{
    size_t best = 0;
    size_t kept = 0;
    bool types_known = call->by_position && !call->parameters;
    for (size_t i = 0; i < call->count; i++)
        types_known &= call->arguments[i].type != 0;
    for (size_t i = 0; i < call->candidates.count; i++) {
        const struct function *function = call->candidates.items[i];
        size_t exact = types_known ? exact_arguments(call, function) : 0;
        if (!is_viable(call, function) || exact < best)
            continue;
        kept = exact > best ? 0 : kept;
        best = exact;
        call->candidates.items[kept++] = function;
    }
    call->candidates.count = kept;
}

/*
 * Finds the functions that a call may mean. Where some are allowed and some not, returns the one
 * schema that holds the allowed ones and no other: naming it takes the rest out of play.
 */
static const char *resolve(struct call *call)
{
    struct analysis *analysis = call->text->analysis;
    const struct function *denied = NULL;
    bool named = false;
    for (const struct function *function = catalog_functions(analysis->catalog, call->name.name);
         function; function = function->next_of_name) {
        if (!name_may_mean(analysis, call->name.schema, function->schema))
            continue;
        named |= is_allowed(call, function) || function->id < FIRST_USER_OID;
        if (!takes_this_many(function, call))
            continue;
        LIST_ADD(analysis->arena, call->candidates, function);
        if (!is_allowed(call, function) && (!denied || function->id < FIRST_USER_OID))
            denied = function;
    }
    enum cast_call cast = call->count == 1 ? casts_check_call(call->text, call->name.schema,
                                                              call->name.name, call->location)
                                           : NOT_A_CAST;
    if (cast == CAST_TO_HIDDEN_TYPE || (!named && cast == NOT_A_CAST))
        refuse_call(call, denied);

    const char *schema = NULL;
    bool separable = true;
    for (size_t i = 0; denied && i < call->candidates.count; i++) {
        const struct function *function = call->candidates.items[i];
        if (is_allowed(call, function)) {
            separable &= !schema || strcmp(schema, function->schema) == 0;
            schema = function->schema;
        }
    }
    for (size_t i = 0; schema && i < call->candidates.count; i++) {
        const struct function *function = call->candidates.items[i];
        separable &= is_allowed(call, function) || strcmp(schema, function->schema) != 0;
    }
    keep_best(call);
    /* A private copy would run the other one, so running this one would change the result. */
    if (call->candidates.count == 1 && !is_allowed(call, call->candidates.items[0]))
        separable = false;
    if (denied && (!schema || !separable))
        refuse_call(call, denied);
    return denied ? schema : NULL;
}

static bool may_be_row(const struct analysis *analysis, oid type)
{
    if (type)
        return type == TYPE_RECORD || catalog_fields(analysis->catalog, type);
    for (size_t i = 0; i < analysis->user_types.count; i++) {
        if (catalog_fields(analysis->catalog, analysis->user_types.items[i]))
            return true;
    }
    return analysis->has_whole_row;
}

/* When no function takes the row, `f(row)` is its field f, which can be of any type. */
static bool may_be_field(const struct call *call)
{
    return !call->name.schema && call->count == 1 && call->candidates.count &&
           may_be_row(call->text->analysis, call->arguments[0].type);
}

/* The schema of all the candidates, or NULL. */
static const char *only_schema(const struct call *call)
{
    const char *schema = call->candidates.items[0]->schema;
    for (size_t i = 1; i < call->candidates.count; i++) {
        if (strcmp(schema, call->candidates.items[i]->schema) != 0)
            return NULL;
    }
    return schema;
}

unsigned calls_check_field(const struct text *text, const char *name, int32_t location,
                           const char *missing)
{
    struct analysis *analysis = text->analysis;
    unsigned traits = 0;
    struct call call = {.text = text, .name = {NULL, name}, .location = location, .count = 1};
    enum cast_call cast = casts_check_call(text, NULL, name, location);
    bool is_denied = cast == CAST_TO_HIDDEN_TYPE;
    bool exists = cast == MAY_BE_CAST;
    for (const struct function *function = catalog_functions(analysis->catalog, name); function;
         function = function->next_of_name) {
        if (!name_may_mean(analysis, NULL, function->schema) || !takes_this_many(function, &call))
            continue;
        exists = true;
        is_denied |= !function->allowed;
        traits |= calls_traits(analysis, function);
        traits |= catalog_type_names_objects(analysis->catalog, function->result)
                      ? TRAIT_NAMES_OBJECTS
                      : 0;
        analysis_note_type(analysis, function->result);
    }
    if (is_denied)
        refusal_reason(refuse(text, location, "42883", "unknown-function",
                              "\"%s\" is not a known column, or a function that can be called",
                              name),
                       "it may call a function, or cast to a type, that is not allowed");
    /* Left to the server, it would call a function that is newer than the snapshot. */
    else if (missing && !exists)
        refuse(text, location, "42703", "unknown-column", "%s", missing);
    analysis->statement.flags |= STATEMENT_NEEDS_CURRENT_CODE;
    return traits;
}

/*
 * An overload that is newer than the snapshot would take the call over, unless this one matches
 * exactly. Returns the schema that rules that out, or NULL.
 */
static const char *schema_against_overloads(const struct call *call)
{
    struct analysis *analysis = call->text->analysis;
    bool is_exact = call->candidates.count == 1 && call->by_position &&
                    call->candidates.items[0]->argument_count == call->count;
    for (size_t i = 0; is_exact && i < call->count; i++)
        is_exact = call->arguments[i].type == call->candidates.items[0]->arguments[i];
    bool all_built_in = catalog_functions(analysis->catalog, call->name.name) != NULL;
    for (const struct function *function = catalog_functions(analysis->catalog, call->name.name);
         function; function = function->next_of_name)
        all_built_in &= !name_may_mean(analysis, call->name.schema, function->schema) ||
                        strcmp(function->schema, "pg_catalog") == 0;
    if (!is_exact && !all_built_in)
        analysis->statement.flags |= STATEMENT_NEEDS_CURRENT_CODE;
    return !is_exact && all_built_in && call->candidates.count ? "pg_catalog" : NULL;
}

/* The type that `anyelement` stands for, when the first argument shows it. */
static oid element_type(const struct analysis *analysis, const struct function *function,
                        const struct call *call)
{
    if (!call->count || !function->argument_count || !call->by_position ||
        call->arguments[0].type == TYPE_UNKNOWN)
        return 0;
    const struct type *declared = catalog_type_by_id(analysis->catalog, function->arguments[0]);
    const struct type *given = catalog_type_by_id(analysis->catalog, call->arguments[0].type);
    if (!declared || !given)
        return 0;
    if (strcmp(declared->name, "anyarray") == 0)
        return given->element;
    return strcmp(declared->name, "anyelement") == 0 ? given->id : 0;
}

/* Whether the first argument is of the polymorphic type that the result follows. */
static bool settles_result(const struct call *call, const struct function *function)
{
    const struct type *first =
        call->count && call->by_position && function->argument_count
            ? catalog_type_by_id(call->text->analysis->catalog, function->arguments[0])
            : NULL;
    return first && words_contain("anyarray anynonarray anyenum", first->name);
}

static struct value result_of(const struct call *call, const struct function *function,
                              oid declared)
{
    struct analysis *analysis = call->text->analysis;
    const struct type *type = catalog_type_by_id(analysis->catalog, declared);
    struct value value = {0};
    for (size_t i = 0; i < call->count; i++) {
        value.traits |= call->arguments[i].traits & (TRAIT_NAMES_OBJECTS | TRAIT_LOOSE_COLLATION);
        value.collation = value_joint_collation(&value, &call->arguments[i]);
    }
    if (type && strcmp(type->name, "anyelement") == 0)
        value_set_type(analysis, &value, element_type(analysis, function, call), -1);
    else
        calls_set_result(analysis, &value, declared,
                         settles_result(call, function) ? call->arguments : NULL);
    return value;
}

static void describe_columns(const struct call *call, const struct value *value,
                             struct call_result *result)
{
    struct analysis *analysis = call->text->analysis;
    const struct function *first = call->candidates.count ? call->candidates.items[0] : NULL;
    bool has_outputs = false;
    bool all_scalar = true;
    for (size_t i = 0; i < call->candidates.count; i++) {
        const struct function *function = call->candidates.items[i];
        const struct type *type = catalog_type_by_id(analysis->catalog, function->result);
        has_outputs |= function->output_count > 0;
        all_scalar &= type && type->kind == 'b';
        result->may_inline |= function_is_like_a_view(function);
    }
    const struct type *type = catalog_base_entry(analysis->catalog, value->type);
    const struct relation *fields = catalog_fields(analysis->catalog, value->type);

    if (fields) {
        for (size_t i = 0; i < fields->column_count; i++) {
            struct output column = {.name = fields->columns[i].name};
            value_set_column_type(analysis, &column.value, &fields->columns[i]);
            LIST_ADD(analysis->arena, result->columns, column);
        }
    } else if (has_outputs && call->candidates.count == 1 && *first->output_names[0]) {
        for (size_t i = 0; i < first->output_count; i++)
            LIST_ADD(analysis->arena, result->columns,
                     (struct output){first->output_names[i],
                                     result_of(call, first, first->output_types[i])});
    } else {
        result->is_scalar = first && !has_outputs && (all_scalar || (type && type->kind != 'p'));
        result->columns.open = !result->is_scalar;
        struct value column = {.collation = value->collation,
                               .traits = value->traits & ~(unsigned)TRAIT_FAILS};
        value_set_type(analysis, &column, result->is_scalar ? value->type : 0, -1);
        LIST_ADD(analysis->arena, result->columns,
                 (struct output){result->is_scalar ? call->name.name : "", column});
    }
}

/* A polymorphic function would make a regclass of a literal that stands beside one. */
static void check_naming(const struct call *call)
{
    if (call->count < 2)
        return;
    for (size_t i = 0; i < call->candidates.count; i++) {
        const struct function *function = call->candidates.items[i];
        for (size_t n = 0; n < function->argument_count; n++) {
            const struct type *type =
                catalog_type_by_id(call->text->analysis->catalog, function->arguments[n]);
            if (type && type->id != TYPE_ANY && strncmp(type->name, "any", 3) == 0 &&
                !words_contain("array_to_string array_length array_upper array_lower "
                               "generate_subscripts",
                               function->name)) {
                value_check_mixing(call->text, call->arguments, call->count);
                return;
            }
        }
    }
}

struct value calls_window(struct level *level, const PgQuery__WindowDef *over)
{
    /* A window's keys are sorted on, which a parallel plan may do before the last join. */
    struct value window = expression_parts(level, &over->base);
    clause_evaluates(level, &window, MAYBE_EARLY);
    level->has_window = true;
    return window;
}

void calls_note_aggregate(struct level *level, struct value *value, bool has_window)
{
    /* An aggregate of an outer query's columns alone belongs to that query. */
    if (!has_window && value->reads.count && !level_own_items(level, value->reads).count)
        return;
    level->has_aggregate |= !has_window;
    value->is_aggregate = true;
}

struct qualified_name calls_name(const struct analysis *analysis, const PgQuery__FuncCall *node)
{
    struct qualified_name name = qualified_name_of(node->funcname, node->n_funcname);
    if (analysis->catalog->server_version < EXTRACT_FUNCTION_SINCE &&
        node->funcformat == PG_QUERY__COERCION_FORM__COERCE_SQL_SYNTAX &&
        strcmp(name.name, "extract") == 0)
        name.name = "date_part";
    return name;
}

static struct call call_of(struct level *level, const PgQuery__FuncCall *node, struct value *whole)
{
    struct analysis *analysis = level->text->analysis;
    struct call call = {
        .text = level->text, .location = node->location, .by_position = !node->func_variadic};
    call.name = calls_name(analysis, node);
    struct value *arguments =
        arena_alloc(analysis->arena, node->n_args + node->n_agg_order, sizeof *arguments);
    for (size_t i = 0; i < node->n_args + node->n_agg_order; i++) {
        const Node *argument = i < node->n_args ? node->args[i] : node->agg_order[i - node->n_args];
        arguments[i] = expression(level, argument);
        value_absorb(analysis, whole, &arguments[i]);
        call.parameters += i < node->n_args && arguments[i].is_parameter;
        call.by_position &= !NODE_IS(argument, NAMED_ARG_EXPR);
    }
    call.arguments = arguments;
    call.count = node->n_args + (node->agg_within_group ? node->n_agg_order : 0);

    /* From PostgreSQL 16 on, the rows may be sorted for such an aggregate before the last join. */
    if (node->agg_distinct || node->n_agg_order)
        clause_evaluates(level, whole, MAYBE_EARLY);
    struct value filter = expression(level, node->agg_filter);
    value_absorb(analysis, whole, &filter);
    if (node->over) {
        struct value window = calls_window(level, node->over);
        value_absorb(analysis, whole, &window);
    }
    return call;
}

struct value calls_expression(struct level *level, const PgQuery__FuncCall *node,
                              struct call_result *result)
{
    struct text *text = level->text;
    struct analysis *analysis = text->analysis;
    text_mark_analysed(text, &node->base);
    struct value value = {0};
    struct call call = call_of(level, node, &value);
    if (!call.name.schema || schema_is_system(call.name.schema))
        call.special = calls_check_special(level, node, call.name.name) ||
                       sequences_call(text, node, call.name.name, call.arguments, &value) ||
                       catalogs_call(level, node, call.name.name, call.arguments, &value);
    else
        text_search_call(text, node, call.name.name, call.arguments, &value);
    const char *schema = resolve(&call);
    /* With a schema it can only be a call. */
    if (!schema && may_be_field(&call))
        schema = only_schema(&call);
    if (!schema)
        schema = schema_against_overloads(&call);
    if (!call.candidates.count)
        analysis->statement.flags |= STATEMENT_NEEDS_CURRENT_CODE;
    bool is_surely_call = call.candidates.count && (schema || !may_be_field(&call));
    size_t at = token_at(text, node->location);
    if (schema && !call.name.schema && !catalogs_replaces_call(analysis, node, call.name.name))
        FACT(text, FUNCTION_SCHEMA, range_at(at), .name = schema);
    check_naming(&call);

    bool built_in = call.candidates.count && !call.special;
    bool aggregates = call.candidates.count && !node->over;
    bool may_aggregate = false;
    bool gives_set = false;
    struct value returned = {0};
    for (size_t i = 0; i < call.candidates.count; i++) {
        const struct function *function = call.candidates.items[i];
        struct value own = result_of(&call, function, function->result);
        returned.traits |= own.traits | calls_traits(analysis, function);
        returned.traits |= function->kind == 'f' ? 0 : TRAIT_VARIES | TRAIT_IN_PLACE;
        returned.traits |= function->volatility == 's' ? TRAIT_STABLE_CALL : 0;
        returned.type = i && returned.type != own.type ? 0 : own.type;
        built_in &= function->id < FIRST_USER_OID;
        aggregates &= function->kind == 'a';
        may_aggregate |= function->kind == 'a';
        level->has_set_function |= function->returns_set;
        gives_set |= function->returns_set;
    }
    if (gives_set)
        analysis->magnitude += built_in && returned.type && returned.type != TYPE_NUMERIC
                                   ? 2 * MAGNITUDE_OF_ITEM
                                   : MAGNITUDE_OF_ANY_SET;
    /* A cast or a field may leave its argument as it is. */
    if (is_surely_call)
        value.traits &= ~(unsigned)TRAIT_NAMES_OBJECTS;
    else
        call.candidates.count = 0;
    value.traits |= returned.traits | (is_surely_call ? 0 : TRAIT_VARIES | TRAIT_COSTLESS);
    value_set_type(analysis, &value, is_surely_call ? returned.type : 0, -1);
    if (aggregates || node->over)
        calls_note_aggregate(level, &value, node->over != NULL);
    if (aggregates && !node->over && !node->agg_filter && !node->n_agg_order &&
        value_has(&value, TRAIT_FAILS) &&
        (!built_in || words_contain("min max bool_and bool_or every", call.name.name)))
        FACT(text, FAILING_EXTREME,
             ((struct range){at, token_after(text, token_find(text, at, '('))}));
    const struct value *first = call.count ? call.arguments : &(struct value){0};
    if (may_aggregate &&
        !(built_in && !node->n_agg_order &&
          built_in_ignores_order(call.name.name, node->agg_distinct, first->type, first->column)))
        level->effect.traits |= TRAIT_UNSTEADY;

    bool plain = call.by_position && !node->n_agg_order && !node->over &&
                 !(node->agg_distinct && call.count &&
                   !safety_of_compared(analysis, call.arguments, call.arguments));
    if (!built_in || !plain ||
        !safety_of_function(text, call.name.name, call.arguments, node->args, call.count, &value))
        value_may_fail(&value);
    if (result)
        describe_columns(&call, &value, result);
    return value;
}
