#include "audit/store/root.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"

bool log_root_open(struct log_root *root, const char *state_dir, struct error *error)
{
    *root = (struct log_root){.path = xstrdup(state_dir), .state = -1};
    if (!file_make_private_folder(state_dir, error))
        return false;
    struct stat status;
    root->state = open(state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root->state < 0 || fstat(root->state, &status) != 0)
        return error_errno(error, "cannot open %s", state_dir);
    root->visiting = geteuid() == 0 && status.st_uid != 0;
    root->owner = status.st_uid;
    root->group = status.st_gid;

    log_root_act_as_owner(root);
    bool loaded = seal_key_load(root->state, true, &root->key, error);
    log_root_act_as_self(root);
    return loaded;
}

void log_root_close(struct log_root *root)
{
    close_at(&root->state);
    free(root->path);
    seal_key_free(&root->key);
    explicit_bzero(root, sizeof *root);
    root->state = -1;
}

void log_root_act_as_owner(const struct log_root *root)
{
    if (root->visiting) {
        setfsgid(root->group);
        setfsuid(root->owner);
    }
}

void log_root_act_as_self(const struct log_root *root)
{
    if (root->visiting) {
        setfsuid(geteuid());
        setfsgid(getegid());
    }
}
