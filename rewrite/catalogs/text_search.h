/*
 * Keeps text search from confirming or printing a hidden name. The server makes a regconfig or a
 * regdictionary of a string or a number without any cast in the text:
 *
 *   SELECT to_tsvector('audit.x', '')            -- fails in other words if there is a schema audit
 *   SELECT COALESCE(g, 'english'::regconfig) ... -- prints the name of configuration number g
 *
 * They cannot be treated as a regclass is, because `to_tsvector('english', body)` has to keep its
 * constant to match an index. So a literal is checked and left as it is. That assumes that whatever
 * text search has in a shown schema is shown, and that the search path holds only such schemas.
 */
#pragma once

#include "rewrite/catalogs/names.h"
#include "rewrite/model/value.h"

/* Whether the node is a literal name of text search that can go to the server as it is. */
bool search_name_is_plain(const struct text *text, const Node *node, const struct naming *naming);
/* Checks each argument that the function may take for such a name. */
void text_search_call(struct text *text, const PgQuery__FuncCall *call, const char *name,
                      const struct value *arguments, struct value *whole);
/* For values that the server brings to one type. A node may be NULL. */
void text_search_share_type(struct text *text, const Node *const *nodes, const struct value *values,
                            size_t count);
