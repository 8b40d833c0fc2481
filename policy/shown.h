/*
 * Which objects tenants may learn of. Objects are sorted into sets, each named for the system
 * catalog that holds them, such as "pg_class". A set lists what is shown, so an object that is
 * newer than the snapshot is in none.
 *
 * Guarantees that nothing shown mentions something hidden. Assumes that catalog_parts.sql lists all
 * that a description names. Showing whatever belongs to a shown table would let `\d orders` print
 * a key into a hidden one.
 *
 * A few sets stand for one aspect of an object:
 *
 *   view_definition    views whose definitions name nothing hidden, and no tenant
 *   domain_default     domains whose defaults name nothing hidden
 *   partition_bounds   partitions whose bounds, and those above them, name no tenant
 *   whole_family       relations that are shown with all of their ancestors and descendants
 *   built_in           no more than what initdb made; so is any name that is not known here
 *   anything           all the others together
 *   dumped_whole       relations that pg_dump has to take for plain tables, to get their rows
 *   dumped_with_parent the descendants of those
 */
#pragma once

#include "policy/system_relations.h"

/* PostgreSQL keeps this one for its own development, and no release gives it to an object. */
#define UNUSED_OID 9999

enum {
    TOAST_SCHEMA = 99
};

struct shown_set {
    const char *name;
    uint32_t number;    /* its place in `sets`, the same for every snapshot */
    oid floor;          /* it holds every oid below this one */
    struct map members; /* the others, each to the set itself */
    const char *runs;   /* where its runs of oids start and end, with commas between them */
    const char *table;  /* the members as a JSON array of `bucket_count` arrays, by remainder */
    size_t bucket_count;
};

struct shown {
    struct catalog *catalog;
    LIST_OF(struct shown_set) sets;
    struct map queries; /* a system relation's oid to its struct system_query */
    oid role;           /* the upstream one */
};

/* For a catalog that the policy has classified, and that outlives the result. */
NEVER_NULL struct shown *shown_new(struct catalog *catalog);
void shown_free(struct shown *shown);

NEVER_NULL struct shown_set *shown_set(const struct shown *shown, const char *name);
bool shown_has(const struct shown *shown, const char *set, oid id);
/* NULL for a relation that is not shown at all. */
const struct system_query *shown_query(const struct shown *shown, oid relation);
