/* The keys on which ON CONFLICT DO NOTHING would skip a row. */
#pragma once

#include "rewrite/model/write.h"

/* Needs the write's checked keys. */
void arbiters_choose(struct write *write);
/* Adds the omitted columns whose defaults an arbiter reads. */
void arbiters_add_defaults(const struct write *write, struct row *row);
bool arbiters_name_column(const PgQuery__InferClause *infer, const struct column *column);
bool arbiter_reads_column(const struct arbiter *arbiter, const struct column *column);
