/* Which run-time settings a client may change, by SET, set_config() or the startup packet. */
#pragma once

#include "plan/template.h"
#include "policy/ruleset.h"

/* A JSON object of what the session drew on other connections, by oid; lastval() is under 0. */
#define SEQUENCE_VALUES_SETTING "rowfence.sequence_values"

/*
 * Appends the value to send in place of `value`; it differs where a limit lowers it or a search
 * path is narrowed. Only `may_write` and the limits of the request count. Needs no parser.
 */
MUST_CHECK bool setting_check(const struct ruleset *ruleset, const struct rewrite_request *request,
                              const char *name, const char *value, struct buf *value_to_send,
                              struct refusal *refusal);

/* The limit on lock_timeout or statement_timeout. 0 when there is none, and for other names. */
uint32_t setting_time_limit_ms(const struct rewrite_request *request, const char *name);
/* Whether any value may be passed on unseen, as it must be when it is a parameter. */
bool setting_takes_any_value(const struct rewrite_request *request, const char *name);
/* Whether RESET may name it. */
bool setting_is_changeable(const char *name);
/* Whether SHOW, current_setting() and pg_settings may reveal it. */
bool setting_is_readable(const char *name);
/* Whether it can change though no statement sets it. NULL stands for any name. */
bool setting_moves_by_itself(const char *name);
/* The readable settings, in lower case with a space between them. */
void settings_list_readable(struct buf *out);

/* Both return false. */
bool setting_refuse_change(const char *name, struct refusal *refusal);
bool setting_refuse_read_write(struct refusal *refusal);
