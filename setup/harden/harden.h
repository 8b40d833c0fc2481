/* Writes the SQL that gives the proxy a role with no more rights than the policy needs. */
#pragma once

#include "common/buf.h"
#include "common/error.h"
#include "policy/policy.h"
#include "setup/harden/script.h"

/* Reads the server, and changes nothing there. The script can be run any number of times. */
MUST_CHECK bool harden_script(const char *upstream, const struct policy *policy,
                              const struct harden_options *options, struct buf *sql,
                              struct error *error);
