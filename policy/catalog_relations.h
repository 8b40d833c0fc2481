/* Reads the records of a snapshot that describe relations: their columns, keys and indexes. */
#pragma once

#include "policy/catalog_fields.h"

void catalog_read_relation(struct fields *fields);
/* Reads the same record again, once every relation exists, for the fields that point to others. */
MUST_CHECK bool catalog_link_relation(struct fields *fields, struct relation *relation);

/* These follow the links. */
void catalog_read_index_keys(struct fields *fields);
void catalog_read_unread(struct fields *fields);
