/* Reads one list of a snapshot from left to right. A missing or null field gives a zero. */
#pragma once

#include "common/cursor.h"
#include "policy/catalog.h"

struct fields {
    struct catalog *catalog;
    struct cursor cursor;
};

bool fields_remain(const struct fields *fields);
size_t fields_count(struct fields list);

/* Each of these takes the next field. */
void fields_skip(struct fields *fields);
uint32_t fields_number(struct fields *fields);
bool fields_flag(struct fields *fields);
const char *fields_optional_text(struct fields *fields);
const char *fields_text(struct fields *fields);
char fields_letter(struct fields *fields);
struct fields fields_list(struct fields *fields);
oid *fields_oids(struct fields *fields, size_t *count);
