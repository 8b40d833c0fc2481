#include "runner/host/hierarchy.h"

#include <string.h>

#include "runner/path.h"

bool hierarchy_lists(const char *list, const char *word)
{
    while (*list) {
        size_t length = strcspn(list, ", \n");
        if (length == strlen(word) && strncmp(list, word, length) == 0)
            return true;
        list += length + (list[length] != '\0');
    }
    return false;
}

/* Lines read ID:CONTROLLERS:PATH. Version 2 names no controller, and has those that no line has. */
static const char *find_own(struct arena *arena, const char *memberships, const char *controller,
                            bool *unified)
{
    const char *own = NULL;
    char *lines = arena_strdup(arena, memberships);
    for (char *line; (line = strsep(&lines, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (!line)
            continue;
        if (hierarchy_lists(controllers, controller)) {
            *unified = false;
            return line;
        }
        if (!controllers[0])
            own = line;
    }
    *unified = true;
    return own;
}

struct mount_entry {
    const char *root; /* the part of the hierarchy that is mounted */
    const char *point;
    const char *type;
    const char *options;
};

/* Lines read ID PARENT DEVICE ROOT POINT … - TYPE SOURCE OPTIONS. */
static bool read_mount(char *line, struct mount_entry *entry)
{
    char *tail = strstr(line, " - ");
    if (!tail)
        return false;
    *tail = '\0';
    tail += strlen(" - ");
    for (int skipped = 0; skipped < 3; skipped++)
        strsep(&line, " ");
    entry->root = strsep(&line, " ");
    entry->point = strsep(&line, " ");
    entry->type = strsep(&tail, " ");
    strsep(&tail, " ");
    entry->options = tail;
    return entry->point && entry->options;
}

bool hierarchy_find(struct arena *arena, const struct cgroup_tables *tables, const char *controller,
                    const char *configured, struct hierarchy *hierarchy, struct error *error)
{
    const char *own = find_own(arena, tables->memberships, controller, &hierarchy->unified);
    if (!own)
        return error_set(error, "this kernel has no %s controller", controller);
    const char *wanted = path_join(arena, own, configured ? configured : ".");

    char *lines = arena_strdup(arena, tables->mounts);
    for (char *line; (line = strsep(&lines, "\n"));) {
        struct mount_entry entry;
        if (!read_mount(line, &entry) ||
            strcmp(entry.type, hierarchy->unified ? "cgroup2" : "cgroup") != 0 ||
            (!hierarchy->unified && !hierarchy_lists(entry.options, controller)))
            continue;
        /* People also write a cgroup as its folder. */
        const char *rest = configured ? path_below(wanted, entry.point) : NULL;
        rest = rest ? rest : path_below(wanted, entry.root);
        if (rest) {
            hierarchy->folder = path_join(arena, entry.point, rest + (rest[0] == '/'));
            return true;
        }
    }
    return error_set(error, "the cgroup %s of the %s controller is not mounted", wanted,
                     controller);
}
