/* What has to happen to an expression that stands for an object. emit/objects.c writes the SQL. */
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

enum object_form {
    OBJECT_OID,            /* an oid, which becomes NULL unless it is in `set` */
    OBJECT_OID_OR_UNUSED,  /* or an unused one, for a function to say what it says of those */
    OBJECT_OIDS,           /* an array of oids */
    OBJECT_NAME,           /* a name or a number, to be looked up; a hidden one is an error */
    OBJECT_NAMES,          /* an array of those, which gives an oid[] */
    OBJECT_NAME_OR_NULL,   /* a name, which stays text, and becomes NULL if it is hidden */
    OBJECT_FOUND,          /* a literal that names the shown object `id` */
    OBJECT_FOUND_OR_NULL,  /* the same as text; NULL when `id` is 0 */
    OBJECT_SIZED,          /* the argument of a size function, which becomes NULL */
    OBJECT_EXTENSIONS,     /* a call of pg_available_extensions() in FROM */
    OBJECT_COLUMN_COMMENT, /* a call of col_description(), which has to pass over hidden columns */

    /* These only change the type, before or after one of the above. */
    OBJECT_TYPE_PREFIX, /* the type in `regclass 'orders'`, which leaves no room for a check */
    OBJECT_TO_OID,
    OBJECT_TO_INTEGER,
    OBJECT_TO_REG,
    OBJECT_TO_TABLE_NAME,
    OBJECT_FROM_VECTOR,
    OBJECT_TO_VECTOR,
};

/* The subject of a FACT_OBJECT. */
struct object_operand {
    enum object_form form;
    const char *set; /* of shown.h */
    const struct naming *naming;
    oid id;
};

void operand_note(const struct operand *operand, struct object_operand object);
#define OPERAND(operand, name, ...) \
    operand_note(operand, (struct object_operand){.form = OBJECT_##name, __VA_ARGS__})

/* These choose the form for an oid or a name, for an array of them, and for a to_reg* function. */
void operand_keep_object(const struct operand *operand, const struct naming *naming);
void operand_keep_objects(const struct operand *operand, const struct naming *naming);
void operand_keep_name(const struct operand *operand, const struct naming *naming);
