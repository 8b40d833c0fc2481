/* The SQL for tables with hidden or masked columns; see model/concealed.h. */
#pragma once

#include "rewrite/model/facts.h"

/* FACT_SHOWN_COLUMN, FACT_SHOWN_ROW or FACT_SHOWN_STAR. */
void emit_shown(struct text *text, const struct fact *fact);
void emit_projection(struct item *item);
/* A select list of what the table shows, when it goes by this alias. */
NEVER_NULL const char *shown_columns_sql(struct text *text, const struct relation *table,
                                         const char *alias);
