/* A datum is printed as it lies in the server's memory. A big-endian one confirms nothing. */
#include "verify/constants.h"

#include <inttypes.h>
#include <string.h>

enum {
    VARLENA_HEADER = 4,
    UUID_BYTES = 16,
};

bool constant_is_null(const struct node *node)
{
    return node_is(node, T_CONST) && node_number(node, F_constisnull);
}

struct node *constant_in(struct node *node)
{
    if (node_is(node, T_RELABELTYPE))
        return constant_in(node_field(node, F_arg));
    if (node_is(node, T_SUBLINK) && node_number(node, F_subLinkType) == EXPR_SUBLINK)
        return constant_in(node_field(
            node_first(node_field(node_field(node, F_subselect), F_targetList)), F_expr));
    if (node_is(node, T_CASEEXPR) && !node_argument(node, 1) &&
        constant_is_null(node_field(node, F_defresult)))
        return constant_in(node_field(node_argument(node, 0), F_result));
    return node_is(node, T_CONST) ? node : NULL;
}

static const struct literal *literal_of(const struct verifier *verifier, const struct node *node)
{
    const struct literal *literals = verifier->request->literals;
    int64_t location = node_number(node, F_location);
    size_t low = 0;
    for (size_t high = verifier->request->literal_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (literals[middle].token < location)
            low = middle + 1;
        else
            high = middle;
    }
    return low < verifier->request->literal_count && literals[low].start <= location
               ? &literals[low]
               : NULL;
}

const struct node *constant_datum(const struct verifier *verifier, const struct node *node)
{
    return node_is(node, T_CONST) && !literal_of(verifier, node) ? node_field(node, F_constvalue)
                                                                 : NULL;
}

/* A value of any of these types is printed as a whole word, with its sign extended. */
static bool read_integer(const struct node *node, const struct node *datum, int64_t *value)
{
    if (!datum || datum->length != sizeof *value ||
        !type_is_integer(node_number(node, F_consttype)))
        return false;
    memcpy(value, datum->text, sizeof *value);
    return true;
}

bool constant_integer(const struct verifier *verifier, const struct node *node, int64_t *value)
{
    return read_integer(node, constant_datum(verifier, node), value);
}

const char *constant_text(const struct verifier *verifier, const struct node *node)
{
    const struct node *datum = constant_datum(verifier, node);
    int64_t type = node_number(node, F_consttype);
    if (!datum || datum->length < VARLENA_HEADER || (type != TYPE_TEXT && type != TYPE_VARCHAR))
        return NULL;
    return arena_copy(verifier->arena, datum->text + VARLENA_HEADER,
                      datum->length - VARLENA_HEADER);
}

static const char *spelling_of(const struct verifier *verifier, const struct node *node)
{
    int64_t number;
    if (constant_integer(verifier, node, &number))
        return arena_printf(verifier->arena, "%" PRId64, number);
    const struct node *datum = constant_datum(verifier, node);
    if (!datum || datum->length != UUID_BYTES || node_number(node, F_consttype) != TYPE_UUID)
        return constant_text(verifier, node);
    const char *uuid = "";
    for (size_t i = 0; i < UUID_BYTES; i++)
        uuid = arena_printf(verifier->arena, "%s%s%02x", uuid,
                            i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", (uint8_t)datum->text[i]);
    return uuid;
}

bool constant_is_tenant(const struct verifier *verifier, const struct node *node)
{
    const char *value = spelling_of(verifier, node);
    for (size_t i = 0; value && i < verifier->request->tenant_count; i++) {
        if (strcmp(value, verifier->request->tenants[i]) == 0)
            return true;
    }
    return false;
}

bool constant_is_count(const struct verifier *verifier, const struct node *node)
{
    if (!node_is(node, T_FUNCEXPR) || node_number(node, F_funcformat) != COERCE_IMPLICIT_CAST) {
        int64_t count;
        return constant_is_null(node) || (constant_integer(verifier, node, &count) && count >= 0);
    }
    /* An integer's sign is a token of its own, so this one tells nothing of a literal's value. */
    const struct node *digits = node_argument(node, 0);
    const struct literal *literal = literal_of(verifier, digits);
    int64_t count;
    return read_integer(digits, node_field(digits, F_constvalue), &count) && count >= 0 &&
           (!literal || (literal->start == literal->token && node_number(node, F_location) < 0));
}

static void find_literals(const struct verifier *verifier, const struct node *node, bool *found)
{
    const struct literal *literal = node_is(node, T_CONST) ? literal_of(verifier, node) : NULL;
    if (literal)
        found[literal - verifier->request->literals] = true;
    FOR_EACH(child, node)
        find_literals(verifier, child, found);
}

/* `GROUP BY f(1)` leaves no constant of its own while the select list has `f(1)` too. */
uint64_t constants_missing_literals(const struct verifier *verifier, const struct node *root)
{
    size_t count = verifier->request->literal_count;
    bool *found = arena_alloc(verifier->arena, count + 1, sizeof *found);
    find_literals(verifier, root, found);
    uint64_t missing = 0;
    for (size_t i = 0; i < count; i++)
        missing |= found[i] ? 0 : verifier->request->literals[i].twins;
    return missing;
}

/* Past the fields that say only where a node was written, and under what name. */
static const struct node *meaningful(const struct node *node)
{
    while (node && node_is_field(node, F_location, F_list_start, F_list_end, F_stmt_location,
                                 F_stmt_len, F_alias, F_eref, F_resname, F_varnosyn, F_varattnosyn,
                                 F_varnullingrels, F_funcformat, F_relabelformat, F_coerceformat))
        node = node->next;
    return node;
}

/* The server prints `ARRAY['a'::varchar]::text[]`, and reads it as `ARRAY['a'::varchar::text]`. */
static bool arrays_are_alike(struct likeness *likeness, const struct node *left,
                             const struct node *right)
{
    const struct node *own = node_first(node_field(left, F_elements));
    const struct node *other = node_first(node_field(node_field(right, F_arg), F_elements));
    for (; node_is(own, T_RELABELTYPE) && nodes_are_alike(likeness, node_field(own, F_arg), other);
         own = own->next)
        other = other->next;
    return !own && !other && node_is(node_field(right, F_arg), T_ARRAYEXPR) &&
           node_is(node_field(right, F_elemexpr), T_RELABELTYPE) &&
           node_number(left, F_array_typeid) == node_number(right, F_resulttype);
}

bool nodes_are_alike(struct likeness *likeness, const struct node *left, const struct node *right)
{
    if (node_is(left, T_ARRAYEXPR) && node_is(right, T_ARRAYCOERCEEXPR))
        return arrays_are_alike(likeness, left, right);
    if (!left || !right || left->tag != right->tag)
        return false;
    if (left->tag == T_VAR && likeness->same_column)
        return likeness->same_column(likeness, left, right);
    if (left->tag == T_CONST) {
        const struct literal *own = literal_of(likeness->verifier, left);
        /* A tree from the catalogs has locations in some other text. */
        const struct literal *other = likeness->same_column && !likeness->in_one_text
                                          ? NULL
                                          : literal_of(likeness->verifier, right);
        if ((own || other) && (!own || !other || own->source != other->source))
            return false;
    }
    if (left->length != right->length ||
        (left->length && memcmp(left->text, right->text, left->length) != 0))
        return false;
    for (left = meaningful(left->first), right = meaningful(right->first); left && right;
         left = meaningful(left->next), right = meaningful(right->next)) {
        if (left->place != right->place || !nodes_are_alike(likeness, left, right))
            return false;
    }
    return left == right;
}
