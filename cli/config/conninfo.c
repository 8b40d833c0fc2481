#include "cli/config/conninfo.h"

#include <libpq-fe.h>

bool conninfo_is_readable(const char *conninfo)
{
    /* libpq's own message could quote the password. */
    PQconninfoOption *parsed = PQconninfoParse(conninfo, NULL);
    bool readable = parsed != NULL;
    PQconninfoFree(parsed);
    return readable;
}
