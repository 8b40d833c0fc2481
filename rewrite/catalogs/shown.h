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
 */
#pragma once

#include "rewrite/text/analysis.h"

/* Whether analysis would accept a reference to the view. */
typedef bool view_test(struct rewriter *rewriter, const struct relation *view);
/* Does no work until a statement asks about the catalogs. */
NEVER_NULL struct catalogs *catalogs_new(struct rewriter *rewriter, view_test *is_usable);
void catalogs_free(struct catalogs *catalogs);

/* An allowed type is still hidden when only a view that cannot be used leads to it. */
bool catalogs_shows_type(struct analysis *analysis, const struct type *type);
bool shown_contains(struct analysis *analysis, const char *set, oid id);
/* A table, view, sequence or index. 0 when it is hidden or missing; likewise below. */
oid shown_relation(struct analysis *analysis, const char *schema, const char *name);
oid shown_schema(struct analysis *analysis, const char *name);
/* A role or a database. */
oid shown_global(struct analysis *analysis, const char *set, const char *name);

/* An oid[] literal for width_bucket(), which gives an odd number for the set's members. */
NEVER_NULL const char *shown_bounds_sql(struct analysis *analysis, const char *set);
/* The path and variables for jsonb_path_query_array(), which keeps a number that is a member. */
NEVER_NULL const char *shown_path_sql(struct analysis *analysis, const char *set);
