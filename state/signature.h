/*
 * Signs a session's tenants for the policies of `harden --rls`.
 *
 * Any function on the server can call set_config('rowfence.tenants', '{9}', true), so the policies
 * believe that setting only beside its HMAC. A signature names one list of tenants, and helps to
 * make no other. The key is in state_dir, and in a table that the proxy's role cannot read. It is
 * not the tokens' key: the database's backups must not be able to make tokens.
 */
#pragma once

#include "common/buf.h"
#include "common/error.h"

#define SIGNATURE_SETTING "rowfence.signature"

/* Appends the key in hexadecimal, and makes it if there is none yet. */
MUST_CHECK bool signature_export_key(const char *state_dir, struct buf *hex, struct error *error);

/* Says where this process finds the key. The first call counts. */
void signature_locate_key(const char *state_dir);
/*
 * Appends the signature in hexadecimal, or nothing while there is no key. For any thread. `claims`
 * is empty when there are none; otherwise it is signed after a NUL, which no setting can hold.
 */
void signature_add(const char *tenants, const char *claims, struct buf *hex);
