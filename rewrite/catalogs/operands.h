/*
 * Edits an expression that stands for an object, by oid or by name, so that it gives the oid of a
 * shown object or of none. The expression is evaluated once: one that could differ between two
 * evaluations would pass a test with one object and go on with another. Equal expressions get equal
 * text, which GROUP BY and DISTINCT rely on.
 */
#pragma once

#include "rewrite/catalogs/names.h"
#include "rewrite/model/value.h"

struct operand {
    struct text *text;
    const Node *node;
    struct range range;
    const struct value *value;
    struct value *whole; /* that it is a part of, which gets the traits of what is added */
};

/* What takes the place of an oid that is hidden or missing. */
enum absence {
    ABSENT_NULL,
    ABSENT_UNUSED_OID /* for a function to say what it says of a missing object */
};

/* These give an oid. A name that is hidden or missing is an error. */
void operand_keep_oid(const struct operand *operand, const char *set, enum absence absence);
void operand_keep_object(const struct operand *operand, const struct naming *naming);
/* Gives an oid[]. */
void operand_keep_objects(const struct operand *operand, const struct naming *naming);
/* Gives the name as text, or NULL when it is hidden or missing. */
void operand_keep_name(const struct operand *operand, const struct naming *naming);
