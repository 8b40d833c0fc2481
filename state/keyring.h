/* The keys that sign tokens. */
#pragma once

#include "common/error.h"

/*
 * The signing keys in state_dir, made on first use. A keyring stays on one thread. Opening one also
 * tells signature_add() where its key is.
 */
struct keyring;
MUST_CHECK struct keyring *keyring_open(const char *state_dir, struct error *error);
/* False when no proxy has ever served from state_dir, which may well be the wrong one. */
bool keyring_exists(const char *state_dir);
/* Cheap when nothing changed. On failure the keys stay as they were. */
MUST_CHECK bool keyring_refresh(struct keyring *keyring, struct error *error);
void keyring_close(struct keyring *keyring);
/* Signs with a new key from now on. Every older key retires within the overlap. */
MUST_CHECK bool keyring_rotate(const char *state_dir, int64_t overlap_us, struct error *error);
