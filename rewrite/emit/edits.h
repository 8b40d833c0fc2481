/*
 * Changes to a text, made by splicing at token positions. Nothing is ever printed back from a tree.
 */
#pragma once

#include "rewrite/text/sql.h"

struct edit {
    struct range range;
    const char *before; /* with a NULL `after`, this replaces the range */
    const char *after;
    size_t order;
    bool is_respelling;
};

/* Of two wraps of one range the later is the outer, and both are outside a replacement. */
void edit_wrap(struct text *text, struct range range, const char *before, const char *after);
void edit_replace(struct text *text, struct range range, const char *sql);
/* A wrap that gives the same value in any place, and so goes into every copy of these tokens. */
void edit_respell(struct text *text, struct range range, const char *before, const char *after);
/* Takes tokens out, and likewise out of every copy. */
void edit_drop(struct text *text, struct range range);

/* A template in the making. */
struct draft {
    LIST_OF(struct template_statement) statements;
    LIST_OF(struct piece) pieces;
    struct buf added;
};

/* Appends `sql` to the draft as a step of the analysis's statement. */
void draft_add_step(struct draft *draft, struct analysis *analysis, enum step_role role,
                    const char *sql);
