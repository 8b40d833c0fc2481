/*
 * Guarantees that the scanner knows no keyword that PostgreSQL 16 or 17 added unless the server has
 * it. The grammar then reads a text as that server does, because all the syntax that those releases
 * put in the place of a name starts with such a keyword.
 *
 * Otherwise `json_value(a, b)` would be harmless syntax here, and to PostgreSQL 15 a call of
 * whatever function has that name; and a column called `system_user` would be out of reach.
 */
#pragma once

/* For this thread, until the next call. */
void keywords_limit_to(int server_version);
