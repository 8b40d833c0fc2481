/*
 * The types that a client declares for its parameters. They pick input functions, casts and
 * operators that the statement's text does not show, and so that its template cannot have allowed
 * for.
 */
#pragma once

#include "plan/template.h"
#include "policy/ruleset.h"

/* Takes one statement's parameters in order. Set the first two fields, and zero the rest. */
struct parameter_check {
    const struct catalog *catalog;
    const struct template_statement *statement;
    uint32_t count;
    bool lists_numeric;
    bool lists_float;
};

/* Whether, with this type, a comparison that was taken to be safe could fail on any row. */
bool parameter_makes_comparison_fail(struct parameter_check *check, oid type);
/* Whether the next parameter may have this type. 0 leaves it to the server. */
MUST_CHECK bool parameter_check_next(struct parameter_check *check, oid type,
                                     struct refusal *refusal);

/*
 * A regconfig or regdictionary would look up any name, and print that of any number, before a check
 * could run. So such a parameter is sent as text, which the statement checks where it is used.
 */
oid parameter_type_to_send(oid declared);
