/* Has the verifier confirm a statement before the server gets to run it. */
#pragma once

#include "proxy/session/settings/settings.h"

/*
 * Call before queueing anything of a statement. What is queued afterwards is held back until the
 * statement is confirmed, and is given up otherwise. `types` ends a Parse, or is empty.
 */
MUST_CHECK bool confirm_statement(struct settings *settings, struct statement_ref ref,
                                  struct cursor types, struct refusal *refusal);
/* The same for a whole text that is to be one Query. False if it must be sent in parts instead. */
MUST_CHECK bool confirm_query(struct settings *settings, struct query_text *query);

/* These take what the server sends for a reply that is PROBING. True when it is complete. */
bool confirm_take_answer(struct settings *settings, struct reply *reply,
                         const struct message *message);
void confirm_take_notice(struct settings *settings, struct reply *reply,
                         const struct wire_report *notice);
/* Goes on with a reply that waits for newer rules. Returns whether it is now complete. */
bool confirm_resume(struct settings *settings, struct reply *reply);
/* Whether a notice is too long to be kept. */
bool confirm_drops_notice(struct settings *settings, struct reply *reply, size_t length);
/* Whether the server writes in UTF-8 for now, though the client does not. */
bool confirm_changes_encoding(const struct settings *settings);
