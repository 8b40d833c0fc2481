/* The SQL that keeps the catalogs, and the values that stand for objects, to what is shown. */
#pragma once

#include "common/buf.h"
#include "policy/shown.h"

enum shown_detail {
    SHOWN_IN_FULL,
    /*
     * For the verifier: the same tokens, with sets that list no members. The tree is then as small
     * for any schema, and a rewriter that forged this text would only get less.
     */
    SHOWN_WITHOUT_MEMBERS,
    SHOWN_BY_NAME, /* for the audit log; it does not run */
};

/*
 * The server spends most of a short query's time on the columns that it does not use, so some can
 * be omitted. The first has no bit and always stays, and those after the 32nd share one.
 */
static inline uint32_t shown_column_bit(size_t index)
{
    return index ? 1U << (index < 32 ? index - 1 : 31) : 0;
}

/* A subquery, in its parentheses. Fails, and adds nothing, unless it is a shown system relation. */
MUST_CHECK bool shown_add_relation(struct buf *out, const struct shown *shown, oid relation,
                                   uint32_t omitted, enum shown_detail detail);
/*
 * The last two arguments of a jsonb_path_query_array() that keeps a number if it is a member. A
 * path can test its input and return it, having been given it only once.
 */
void shown_add_path(struct buf *out, const struct shown_set *set, enum shown_detail detail);
