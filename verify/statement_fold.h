#pragma once

#include "common/arena.h"
#include "verify/request.h"

/* A parameter, or a literal of the client's, in a statement's text. */
struct atom {
    struct literal place; /* a parameter's `source` is its number */
    uint32_t length;
    bool is_parameter;
    enum {
        ATOM_KEPT,
        ATOM_DROPPED,
        ATOM_STANDS_FOR_OTHERS, /* so its value must not be read */
    } fate;
};

struct atoms {
    struct atom *items;
    size_t count;
};

/*
 * Overwrites the repeated items of long lists with spaces, and notes each atom's fate. `types` are
 * those that the first parameters are declared with. Returns whether anything was dropped.
 */
bool statement_fold(char *sql, size_t length, struct atoms atoms, const oid *types,
                    size_t type_count);
