#include "verify/effects.h"

bool scans_have(const struct scans *set, const struct scan *scan)
{
    while (set && set->scan != scan)
        set = set->next;
    return set != NULL;
}

const struct scans *scans_add(struct arena *arena, const struct scans *set, const struct scan *scan)
{
    if (scans_have(set, scan))
        return set;
    struct scans *larger = ARENA_NEW(arena, struct scans);
    *larger = (struct scans){scan, set};
    return larger;
}

const struct scans *scans_union(struct arena *arena, const struct scans *left,
                                const struct scans *right)
{
    if (!left || left == right)
        return right;
    for (; right; right = right->next)
        left = scans_add(arena, left, right->scan);
    return left;
}

const struct scans *scans_except(struct arena *arena, const struct scans *left,
                                 const struct scans *right)
{
    const struct scans *rest = right ? NULL : left;
    for (; right && left; left = left->next) {
        if (!scans_have(right, left->scan))
            rest = scans_add(arena, rest, left->scan);
    }
    return rest;
}

void effects_add(struct arena *arena, struct effects *whole, const struct effects *part)
{
    if (part->traits & whole->traits & FAILS) {
        whole->guarded =
            scans_except(arena, whole->guarded, scans_except(arena, whole->guarded, part->guarded));
        whole->cost = part->cost < whole->cost ? part->cost : whole->cost;
    } else if (part->traits & FAILS) {
        whole->guarded = part->guarded;
        whole->cost = part->cost;
    }
    whole->traits |= part->traits;
    whole->magnitude = part->magnitude > whole->magnitude ? part->magnitude : whole->magnitude;
    whole->depth = part->depth > whole->depth ? part->depth : whole->depth;
    whole->reads = scans_union(arena, whole->reads, part->reads);
    whole->carries = scans_union(arena, whole->carries, part->carries);
    whole->exposes = scans_union(arena, whole->exposes, part->exposes);
    whole->table = whole->table ? whole->table : part->table;
}

void effects_fail(struct arena *arena, struct effects *whole)
{
    whole->traits |= FAILS | VARIES;
    whole->exposes = scans_union(arena, whole->exposes, whole->carries);
    whole->guarded = NULL;
    whole->cost = 0;
}

struct effects effects_computed(const struct effects *value)
{
    return (struct effects){.traits = VARIES | READS_ROWS | (value->traits & SAMPLED),
                            .table = value->table,
                            .type = value->type,
                            .digits = value->digits,
                            .column = value->column,
                            .is_opaque = true,
                            .is_short = value->is_short};
}

void effects_add_branch(struct arena *arena, struct effects *whole, const struct effects *branch)
{
    bool is_first = !whole->type;
    effects_add(arena, whole, branch);
    if (is_first || !branch->digits || (whole->digits && branch->digits > whole->digits))
        whole->digits = branch->digits;
    whole->is_opaque = branch->is_opaque && (is_first || whole->is_opaque);
    whole->is_short = branch->is_short && (is_first || whole->is_short);
    whole->type = is_first ? branch->type : whole->type;
}
