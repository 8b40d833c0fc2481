/* Makes any UTF-8 text a single SQL token. */
#pragma once

#include "common/buf.h"

/* Always in double quotes, so that no server version can take it for a keyword. */
void quote_identifier(struct buf *out, const char *name);
/* All ASCII, and read the same whatever the encoding and standard_conforming_strings are. */
void quote_literal(struct buf *out, const char *text);
