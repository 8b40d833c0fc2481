#include "runner/host/links.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "runner/inside/rootfs.h"
#include "runner/path.h"

enum {
    MAX_LINKS = 40 /* as in the kernel */
};

struct link {
    const char *text;    /* NULL when the path is no link */
    const char *on_host; /* NULL for one that the runner makes */
};

typedef struct link link_reader(struct plan *plan, const char *path);

static struct link read_on_host(struct plan *plan, const char *path)
{
    char text[PATH_MAX];
    ssize_t length = readlink(path, text, sizeof text);
    return (struct link){length > 0 ? arena_copy(&plan->arena, text, (size_t)length) : NULL, path};
}

/* The last bind that covers a path is the one on top. */
static struct link read_inside(struct plan *plan, const char *path)
{
    for (size_t i = plan->binds.count; i-- > 0;) {
        const struct bind_mount *bind = &plan->binds.items[i];
        const char *rest = path_below(path, bind->target);
        if (rest && !*rest)
            return (struct link){.text = bind->kind == BIND_LINK ? bind->source : NULL};
        if (rest && bind->kind != BIND_LINK)
            return read_on_host(plan, arena_printf(&plan->arena, "%s%s", bind->source, rest));
    }
    return (struct link){.text = rootfs_own_link(path)};
}

static bool is_trusted(const struct plan *plan, struct link link, struct error *error)
{
    for (size_t i = 0; link.on_host && i < plan->writable.count; i++) {
        if (path_below(link.on_host, plan->writable.items[i]))
            return error_set(error,
                             "%s is a link in a folder that sandboxed code can write, and so "
                             "redirect; if you mean %s, to which it leads now, name that",
                             link.on_host, link.text);
    }
    return true;
}

/* `reached` has no link in it, so `..` may simply take its last part off. */
static const char *follow(struct plan *plan, link_reader *read_link, const char *reached,
                          const char *path, struct error *error)
{
    struct arena *arena = &plan->arena;
    char *rest = arena_strdup(arena, path);
    int links = 0;
    for (const char *part; (part = strsep(&rest, "/"));) {
        const char *next = path_join(arena, reached, part);
        struct link link = read_link(plan, next);
        if (!link.text) {
            reached = next;
            continue;
        }
        if (++links > MAX_LINKS) {
            error_set(error, "%s leads through too many symbolic links", path);
            return NULL;
        }
        if (!is_trusted(plan, link, error))
            return NULL;
        reached = link.text[0] == '/' ? "/" : reached;
        rest = arena_printf(arena, "%s/%s", link.text, rest ? rest : "");
    }
    return reached;
}

const char *links_follow_on_host(struct plan *plan, const char *path, struct error *error)
{
    const char *start = path[0] == '/' ? "/" : path_real(&plan->arena, ".");
    if (!start) {
        error_errno(error, "cannot find the working folder");
        return NULL;
    }
    return follow(plan, read_on_host, start, path, error);
}

const char *links_follow_inside(struct plan *plan, const char *path, struct error *error)
{
    return follow(plan, read_inside, "/", path, error);
}
