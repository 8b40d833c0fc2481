/* The parser's version, for programs that do not link it. */
#pragma once

#include <pg_query.h>

#define PARSER_VERSION_TEXT "libpg_query for PostgreSQL " PG_VERSION
