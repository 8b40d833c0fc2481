/*
 * The built-in functions and types that tell of an object, given its oid. No policy allows them as
 * they are, but each is safe on the members of a set of shown.h. Filtering the catalogs' rows is
 * not enough, since
 *
 *     SELECT g::regclass FROM generate_series(16384, 99999) g
 *
 * reads none of them, and prints the name of every table.
 */
#pragma once

#include "policy/catalog.h"

enum object_argument {
    TAKES_OID,       /* the argument at `position` is a member of `set` */
    TAKES_ROLE_TOO,  /* likewise, and the call may have a role before its `arguments` */
    TAKES_NAME,      /* the first argument is the name of one */
    TAKES_OIDVECTOR, /* or a vector of them */
    TAKES_NULL,      /* the answer would tell of other tenants */
    TAKES_NO_OBJECT,
};

struct object_function {
    const char *names;
    const char *set;
    enum object_argument takes;
    size_t position;
    size_t arguments;
};

/* Each returns NULL for any other function, type or column. */
const struct object_function *object_function(const char *name);
/* The set of the objects that a type such as regclass prints the names of. */
const char *object_type_set(const char *name);
/* The set that holds every value of a system relation's column, in the rows that are shown. */
const char *object_column_set(const struct relation *relation, const struct column *column);

/* Whether the type's input function runs no code of the database's own, and looks up no name. */
bool type_is_read_plainly(const struct catalog *catalog, const struct type *type);
