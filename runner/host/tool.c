#include "runner/host/tool.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "runner/host/view.h"
#include "runner/path.h"

enum {
    MAX_LINKS = 16,
    SETTINGS_MAX_BYTES = 16 * 1024,
};

/* An installation's code. Its other entries may be settings or credentials, as in ~/.cargo. */
static const char *const installation_parts[] = {"bin",   "lib",  "lib64",   "libexec",
                                                 "share", "conf", "release", "pyvenv.cfg"};

static const char *parent_of(struct plan *plan, const char *path)
{
    return path_join(&plan->arena, path, "..");
}

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

/* The rest of the first line of a file that starts with `lead`, or NULL. */
static const char *read_setting(struct plan *plan, const char *path, const char *lead)
{
    struct error ignored;
    AUTO_BUF struct buf text = {0};
    if (!file_read(path, SETTINGS_MAX_BYTES, &text, &ignored))
        return NULL;
    char *rest = text.data;
    for (const char *line; (line = strsep(&rest, "\r\n"));) {
        if (strncmp(line, lead, strlen(lead)) == 0)
            return arena_strdup(&plan->arena, line + strlen(lead));
    }
    return NULL;
}

/* A home and its .local have a bin folder too, but what lies beside it is personal. */
static bool is_installation(struct plan *plan, const char *prefix)
{
    const char *home = getenv("HOME");
    return strcmp(basename(prefix), ".local") != 0 && !(home && path_below(home, prefix)) &&
           !path_below("/root", prefix) && strcmp(parent_of(plan, prefix), "/home") != 0;
}

static void add_installation(struct plan *plan, const char *prefix)
{
    const char *real_prefix = path_real(&plan->arena, prefix);
    for (size_t i = 0; real_prefix && i < COUNT_OF(installation_parts); i++) {
        const char *part = path_join(&plan->arena, prefix, installation_parts[i]);
        const char *source = path_real(&plan->arena, part);
        if (source && path_below(source, real_prefix))
            view_add(plan, BIND_READ, source, part);
    }
}

static void follow(struct plan *plan, const char *path, int links_left);

/* A virtual environment runs on the Python that it was made from. */
static void add_base_python(struct plan *plan, const char *prefix, int links_left)
{
    const char *home = read_setting(plan, path_join(&plan->arena, prefix, "pyvenv.cfg"), "home = ");
    if (!home)
        return;
    follow(plan, path_join(&plan->arena, prefix, "bin/python"), links_left);
    follow(plan, path_join(&plan->arena, home, "python3"), links_left);
}

/* Brings in each place that the way from `path` to the real program passes through. */
static void follow(struct plan *plan, const char *path, int links_left)
{
    if (links_left == 0 || !is_program(path))
        return;
    const char *folder = parent_of(plan, path);
    const char *prefix = parent_of(plan, folder);
    char text[PATH_MAX];
    ssize_t length = readlink(path, text, sizeof text);
    const char *link = length > 0 ? arena_copy(&plan->arena, text, (size_t)length) : NULL;

    if (!view_shows(plan, path)) {
        const char *source = path_real(&plan->arena, path);
        if (strcmp(basename(folder), "bin") == 0 && is_installation(plan, prefix)) {
            add_installation(plan, prefix);
            add_base_python(plan, prefix, links_left - 1);
        } else if (link) {
            view_add(plan, BIND_LINK, link, path);
        } else if (source) {
            view_add(plan, BIND_READ, source, path);
        }
    }
    if (link)
        follow(plan, path_join(&plan->arena, folder, link), links_left - 1);
}

static const char *search(struct plan *plan, const char *folders, const char *name)
{
    for (const char *folder; (folder = path_next(&plan->arena, &folders));) {
        const char *path = path_join(&plan->arena, folder, name);
        if (folder[0] == '/' && is_program(path))
            return path;
    }
    return NULL;
}

void tool_add(struct plan *plan, const char *path)
{
    const char *folder = parent_of(plan, path);
    if (!strstr(":" SANDBOX_PATH ":", arena_printf(&plan->arena, ":%s:", folder)))
        plan->tool_folder = folder;
    follow(plan, path, MAX_LINKS);
}

/*
 * A version manager's shim is a script that needs its user's whole home. The system's program of
 * that name stands in, or failing that the manager's default version, as pyenv and its kin keep it.
 */
static const char *replace_shim(struct plan *plan, const char *shim)
{
    const char *name = basename(shim);
    const char *path = search(plan, SANDBOX_PATH, name);
    if (!path) {
        const char *root = path_join(&plan->arena, shim, "../..");
        const char *version = read_setting(plan, path_join(&plan->arena, root, "version"), "");
        path =
            arena_printf(&plan->arena, "%s/versions/%s/bin/%s", root, version ? version : "", name);
    }
    if (isatty(STDERR_FILENO) && is_program(path))
        fprintf(stderr, "rowfence: using %s in place of the shim %s\n", path, shim);
    return path;
}

void tool_add_by_name(struct plan *plan, const char *name)
{
    const char *own_path = getenv("PATH");
    const char *path = search(plan, own_path ? own_path : SANDBOX_PATH, name);
    if (path && strcmp(basename(parent_of(plan, path)), "shims") == 0)
        path = replace_shim(plan, path);
    if (path)
        tool_add(plan, path);
}
