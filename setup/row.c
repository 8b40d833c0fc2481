#include "setup/row.h"

#include <assert.h>
#include <stdlib.h>

const char *row_text(struct row row, const char *column)
{
    const char *text = PQgetvalue(row.result, row.index, PQfnumber(row.result, column));
    assert(text);
    return text;
}

bool row_flag(struct row row, const char *column)
{
    return row_text(row, column)[0] == 't';
}

oid row_oid(struct row row, const char *column)
{
    return (oid)strtoul(row_text(row, column), NULL, 10);
}
