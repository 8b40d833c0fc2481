/*
 * Makes an expression that stands for an object give a shown object or none.
 *
 * Guarantees that the expression is evaluated once, and that equal expressions get equal text,
 * which GROUP BY and DISTINCT rely on. Assumes that catalogs/ has refused what has no form here.
 * The plain `CASE WHEN x IN (<shown>) THEN x END` would let
 *
 *     SELECT (16384 + random() * 999)::int::regclass
 *
 * pass the test with one object and print another.
 */
#pragma once

#include "rewrite/catalogs/operands.h"

void emit_object(struct text *text, struct range range, const struct object_operand *object);
/* Lets a call of currval() or lastval() give what its session drew on another connection. */
void emit_last_value(struct text *text, struct range call, const struct relation *source);
