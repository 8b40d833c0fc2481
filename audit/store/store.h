/* An opened state_dir, and what everything that changes the log in it needs to know. */
#pragma once

#include <sys/types.h>

#include "audit/store/seal.h"

struct store {
    char *path;
    int state;
    struct seal_key key;
    bool visiting; /* root, in a state_dir that belongs to someone else */
    uid_t owner;
    gid_t group;
};

/* Makes the folder and the key if need be. Call store_close() whatever it returns. */
MUST_CHECK bool store_open(struct store *store, const char *state_dir, struct error *error);
void store_close(struct store *store);

/*
 * Between these, root's thread makes files as state_dir's owner. Otherwise one `sudo rowfence
 * revoke` would leave a folder that the service cannot write, and so stop it.
 */
void store_act_as_owner(const struct store *store);
void store_act_as_self(const struct store *store);
