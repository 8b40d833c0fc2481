#pragma once

#include "rewrite/emit/steps.h"
#include "rewrite/model/write.h"

void emit_write(struct write *write);
/* Gives the steps that take the place of the COPY. */
struct steps emit_copy_from(struct write *write);
/* `columns` is the select list. */
void emit_copy_to(struct text *text, struct range table, const struct relation *relation,
                  const char *columns);
