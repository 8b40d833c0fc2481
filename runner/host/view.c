#include "runner/host/view.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "common/map.h"
#include "runner/host/links.h"
#include "runner/path.h"

enum {
    SOCKET_TABLE_MAX_BYTES = 256 * 1024 * 1024
};

static const char *const system_folders[] = {"/usr",   "/bin",   "/sbin",  "/lib",
                                             "/lib32", "/lib64", "/libx32"};
/* /dev/tty is the terminal of whoever opens it, and the sandbox's session starts with none. */
static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                      "/dev/random", "/dev/urandom", "/dev/tty"};
/* The parts of /etc that belong to installed software and say nothing about this host. */
static const char *const software_settings[] = {
    "alternatives", "ld.so.cache", "java",     "java-*", "java[0-9]*",   "crypto-policies",
    "fonts",        "protocols",   "services", "R",      "matplotlibrc",
};

void view_add(struct plan *plan, enum bind_kind kind, const char *source, const char *target)
{
    /* Kept in order of length, so that a folder is in place before what goes into it. */
    struct bind_mount bind = {kind, source, target, .tree = -1};
    LIST_ADD(&plan->arena, plan->binds, bind);
    struct bind_mount *place = &plan->binds.items[plan->binds.count - 1];
    for (; place > plan->binds.items && strlen(place[-1].target) > strlen(target); place--)
        place[0] = place[-1];
    *place = bind;
}

bool view_shows(const struct plan *plan, const char *path)
{
    for (size_t i = 0; i < plan->binds.count; i++) {
        const struct bind_mount *bind = &plan->binds.items[i];
        bool in_place = bind->kind == BIND_LINK || strcmp(bind->source, bind->target) == 0;
        if (in_place && path_below(path, bind->target))
            return true;
    }
    return false;
}

bool view_covers(const struct plan *plan, const char *path)
{
    bool covered = false;
    for (size_t i = 0; i < plan->binds.count; i++)
        covered |= path_below(path, plan->binds.items[i].target) != NULL;
    return covered;
}

static void add_software_settings(struct plan *plan)
{
    DIR *etc = opendir("/etc");
    if (!etc)
        return;
    for (const struct dirent *entry; (entry = readdir(etc));) {
        for (size_t i = 0; i < COUNT_OF(software_settings); i++) {
            if (entry->d_name[0] != software_settings[i][0] ||
                fnmatch(software_settings[i], entry->d_name, 0) != 0)
                continue;
            const char *path = path_join(&plan->arena, "/etc", entry->d_name);
            const char *source = entry->d_type == DT_LNK ? path_real(&plan->arena, path) : path;
            if (source)
                view_add(plan, BIND_SYSTEM, source, path);
        }
    }
    closedir(etc);
}

void view_add_system(struct plan *plan)
{
    for (size_t i = 0; i < COUNT_OF(system_folders); i++) {
        const char *path = system_folders[i];
        char link[PATH_MAX];
        ssize_t length = readlink(path, link, sizeof link);
        if (length > 0)
            view_add(plan, BIND_LINK, arena_copy(&plan->arena, link, (size_t)length), path);
        else if (access(path, F_OK) == 0)
            view_add(plan, BIND_SYSTEM, path, path);
    }
    for (size_t i = 0; i < COUNT_OF(devices); i++)
        view_add(plan, BIND_DEVICE, devices[i], devices[i]);
    add_software_settings(plan);
}

/* The kernel's own file systems lead to every process and device of the host. */
static bool reaches_kernel(const char *path)
{
    return strcmp(path, "/") == 0 || strcmp(path, "/dev") == 0 || path_below(path, "/proc") ||
           path_below(path, "/sys");
}

static bool add_share(struct plan *plan, const struct share *share, struct error *error)
{
    struct stat status;
    if (stat(share->source, &status) != 0)
        return error_errno(error, "cannot share %s", share->source);
    const char *source = links_follow_on_host(plan, share->source, error);
    if (!source)
        return error_set(error, "cannot share %s: %s", share->source, error->message);
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
        return error_set(error, "cannot share %s: it is neither a file nor a folder", source);
    const char *target = path_join(&plan->arena, plan->folder, share->target);
    if (reaches_kernel(source) || reaches_kernel(target))
        return error_set(error,
                         "cannot share %s as %s: /, /dev, /proc and /sys are never shared or "
                         "replaced; name a folder of your own, as in PATH:/data",
                         source, target);
    view_add(plan, share->writable ? BIND_WRITE : BIND_READ, source, target);
    return true;
}

/* When the runner's folder is shared at its own path, relative paths keep their meaning there. */
static void choose_folder(struct plan *plan)
{
    const struct runner_options *options = plan->request->options;
    const char *here = options->shares.count ? path_real(&plan->arena, ".") : NULL;
    for (size_t i = 0; here && i < options->shares.count; i++) {
        const struct share *share = &options->shares.items[i];
        if (share->target[0] == '/' && strcmp(share->source, share->target) == 0 &&
            path_below(here, path_join(&plan->arena, "/", share->target)))
            plan->folder = here;
    }
}

static void note_writable(struct plan *plan, const char *path)
{
    const char *real = path ? path_real(&plan->arena, path) : NULL;
    if (real)
        LIST_ADD(&plan->arena, plan->writable, real);
}

bool view_add_shares(struct plan *plan, struct error *error)
{
    choose_folder(plan);
    const struct runner_options *options = plan->request->options;
    note_writable(plan, options->storage_dir);
    for (size_t i = 0; i < options->shares.count; i++) {
        if (options->shares.items[i].writable)
            note_writable(plan, options->shares.items[i].source);
    }
    for (size_t i = 0; i < options->shares.count; i++) {
        if (!add_share(plan, &options->shares.items[i], error))
            return false;
    }
    return true;
}

bool view_settle(struct plan *plan, struct error *error)
{
    const struct bind_mount *binds = plan->binds.items;
    size_t count = plan->binds.count;
    memset(&plan->binds, 0, sizeof plan->binds);
    for (const struct bind_mount *bind = binds; bind < binds + count; bind++) {
        const char *target =
            bind->kind == BIND_LINK ? bind->target : links_follow_inside(plan, bind->target, error);
        if (!target)
            return error_set(error, "cannot put %s at %s: %s", bind->source, bind->target,
                             error->message);
        if (reaches_kernel(target))
            return error_set(error,
                             "cannot put %s at %s: that leads to %s, which is never replaced",
                             bind->source, bind->target, target);
        view_add(plan, bind->kind, bind->source, target);
    }
    return true;
}

/* For a secret that does not exist yet, the place where it will be. */
static const char *real_place(struct arena *arena, const char *path)
{
    const char *real = path_real(arena, path);
    if (real || strcmp(path, "/") == 0)
        return real ? real : path;
    return path_join(arena, real_place(arena, path_join(arena, path, "..")), basename(path));
}

static bool hide(struct plan *plan, const char *path, struct error *error)
{
    const char *secret = real_place(&plan->arena, path);
    for (size_t i = 0; i < plan->binds.count; i++) {
        const struct bind_mount *bind = &plan->binds.items[i];
        if (bind->kind == BIND_LINK || bind->kind == BIND_DEVICE ||
            (bind->kind == BIND_STORAGE && path == plan->request->options->storage_dir))
            continue;
        if (bind->kind != BIND_STORAGE && path_below(bind->source, secret))
            return error_set(error, "cannot share %s: a sandbox never sees %s", bind->source,
                             secret);
        /* A mask would not stop the code from renaming the folders around a secret. */
        const char *rest = path_below(secret, bind->source);
        if (bind->kind == BIND_WRITE && (rest || path_below(path, bind->source)))
            return error_set(error,
                             "cannot share %s for writing, because it holds %s; share it "
                             "read-only, or share a folder inside it",
                             bind->source, path);
        if (rest)
            LIST_ADD(&plan->arena, plan->masks,
                     arena_printf(&plan->arena, "%s%s", bind->target, rest));
    }
    return true;
}

bool view_hide_secrets(struct plan *plan, struct error *error)
{
    const struct run_request *request = plan->request;
    for (size_t i = 0; i < request->secret_paths.count; i++) {
        if (!hide(plan, request->secret_paths.items[i], error))
            return false;
    }
    const char *storage_dir = request->options->storage_dir;
    return hide(plan, request->config_path, error) && hide(plan, request->state_dir, error) &&
           (!storage_dir || hide(plan, storage_dir, error));
}

static bool is_shared_folder(const struct bind_mount *bind)
{
    struct stat status;
    return (bind->kind == BIND_READ || bind->kind == BIND_WRITE) &&
           stat(bind->source, &status) == 0 && S_ISDIR(status.st_mode);
}

static void hide_socket(struct plan *plan, const char *path)
{
    struct stat status;
    const char *socket = path_real(&plan->arena, path);
    for (size_t i = 0; socket && i < plan->binds.count; i++) {
        const struct bind_mount *bind = &plan->binds.items[i];
        const char *rest = bind->kind == BIND_LINK ? NULL : path_below(socket, bind->source);
        if (rest && stat(socket, &status) == 0 && S_ISSOCK(status.st_mode))
            LIST_ADD(&plan->arena, plan->masks,
                     arena_printf(&plan->arena, "%s%s", bind->target, rest));
    }
}

/* The kernel's table is short, where a walk through the shares could take seconds. */
bool view_hide_sockets(struct plan *plan, struct error *error)
{
    bool shares_folder = false;
    for (size_t i = 0; i < plan->binds.count && !shares_folder; i++)
        shares_folder = is_shared_folder(&plan->binds.items[i]);
    AUTO_BUF struct buf table = {0};
    if (shares_folder && !file_read("/proc/net/unix", SOCKET_TABLE_MAX_BYTES, &table, error))
        return false;
    /* A row ends in the path. Each accepted connection has a row too, with its listener's path. */
    struct map seen = {0};
    char *rest = table.data;
    for (const char *row; (row = strsep(&rest, "\n"));) {
        const char *path = strpbrk(row, "/@");
        if (path && *path == '/' && !map_put_text(&seen, path, plan))
            hide_socket(plan, path);
    }
    map_free(&seen, NULL);
    return true;
}
