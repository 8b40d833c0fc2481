/* Which run-time settings a client may change, by SET, set_config() or the startup packet. */
#pragma once

#include "rewrite/plan.h"
#include "rewrite/ruleset.h"

/*
 * Appends the value to send in place of `value`; it differs where a limit lowers it or a search
 * path is narrowed. Only `may_write` and `lock_timeout_ms` of the request count. Needs no parser.
 */
MUST_CHECK bool setting_check(const struct ruleset *ruleset, const struct plan_request *request,
                              const char *name, const char *value, struct buf *value_to_send,
                              struct refusal *refusal);
