#include "audit/store/store.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"

bool store_open(struct store *store, const char *state_dir, struct error *error)
{
    *store = (struct store){.path = xstrdup(state_dir), .state = -1};
    if (!file_make_private_folder(state_dir, error))
        return false;
    struct stat status;
    store->state = open(state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->state < 0 || fstat(store->state, &status) != 0)
        return error_errno(error, "cannot open %s", state_dir);
    store->visiting = geteuid() == 0 && status.st_uid != 0;
    store->owner = status.st_uid;
    store->group = status.st_gid;

    store_act_as_owner(store);
    bool loaded = seal_key_load(store->state, true, &store->key, error);
    store_act_as_self(store);
    return loaded;
}

void store_close(struct store *store)
{
    close_at(&store->state);
    free(store->path);
    explicit_bzero(store, sizeof *store);
    store->state = -1;
}

void store_act_as_owner(const struct store *store)
{
    if (store->visiting) {
        setfsgid(store->group);
        setfsuid(store->owner);
    }
}

void store_act_as_self(const struct store *store)
{
    if (store->visiting) {
        setfsuid(geteuid());
        setfsgid(getegid());
    }
}
