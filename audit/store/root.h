/* An opened state_dir, and what everything that changes the log in it needs to know. */
#pragma once

#include <sys/types.h>

#include "audit/store/seal.h"

struct log_root {
    char *path;
    int state;
    struct seal_key key;
    bool visiting; /* root, in a state_dir that belongs to someone else */
    uid_t owner;
    gid_t group;
};

/* Makes the folder and the key if need be. Call log_root_close() whatever it returns. */
MUST_CHECK bool log_root_open(struct log_root *root, const char *state_dir, struct error *error);
void log_root_close(struct log_root *root);

/*
 * Between these, root's thread makes files as state_dir's owner. Otherwise one `sudo rowfence
 * revoke` would leave a folder that the service cannot write, and so stop it.
 */
void log_root_act_as_owner(const struct log_root *root);
void log_root_act_as_self(const struct log_root *root);
