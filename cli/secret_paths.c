#include "cli/secret_paths.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runner/path.h"

static void add(struct run_request *request, struct arena *arena, const char *path)
{
    if (path && path[0] == '/')
        LIST_ADD(arena, request->secret_paths, path);
}

/* As a pattern for fnmatch(), up to the end of the first part of the path. */
static const char *first_part_as_wildcard(struct arena *arena, const char *pattern)
{
    AUTO_BUF struct buf wildcard = {0};
    while (*pattern && *pattern != '/') {
        bool is_mark = strncmp(pattern, API_TENANT_MARK, strlen(API_TENANT_MARK)) == 0;
        if (is_mark)
            buf_add_byte(&wildcard, '*');
        else
            buf_printf(&wildcard, "\\%c", *pattern);
        pattern += is_mark ? strlen(API_TENANT_MARK) : 1;
    }
    return arena_strdup(arena, buf_text(&wildcard));
}

/* Every tenant's secret is hidden from every sandbox. */
static void add_for_all_tenants(struct run_request *request, struct arena *arena,
                                const char *pattern)
{
    const char *mark = strstr(pattern, API_TENANT_MARK);
    if (!mark) {
        add(request, arena, pattern);
        return;
    }
    const char *part = (const char *)memrchr(pattern, '/', (size_t)(mark - pattern)) + 1;
    const char *folder =
        path_join(arena, "/", arena_copy(arena, pattern, (size_t)(part - pattern)));
    const char *wildcard = first_part_as_wildcard(arena, part);
    if (strcmp(wildcard, "*") == 0 && !path_below(request->config_path, folder)) {
        add(request, arena, folder);
        return;
    }
    /* The folder holds other things too, so the secrets in it are picked out. */
    const char *rest = part + strcspn(part, "/");
    DIR *entries = opendir(folder);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        if (fnmatch(wildcard, entry->d_name, FNM_PERIOD) != 0)
            continue;
        const char *path = path_join(arena, folder, entry->d_name);
        const char *whole = arena_printf(arena, "%s%s", path, rest);
        if (strstr(rest, API_TENANT_MARK) || access(whole, F_OK) == 0)
            add(request, arena, path);
    }
    if (entries)
        closedir(entries);
}

void secret_paths_add(struct run_request *request, struct config *config)
{
    struct arena *arena = &config->arena;
    for (size_t i = 0; i < config->gateway.api_count; i++) {
        const struct api_secret *secret = &config->gateway.apis[i].secret;
        if (secret->source == API_SECRET_FILE)
            add_for_all_tenants(request, arena, secret->words[0]);
    }
    const char *home = getenv("HOME");
    add(request, arena, home ? path_join(arena, home, ".pgpass") : NULL);
    add(request, arena, getenv("PGPASSFILE"));
    add(request, arena, config->proxy.tls_key_file);
    /* These are public, but code that could replace one could be any tenant. */
    for (size_t i = 0; i < config->proxy.issuer_count; i++)
        add(request, arena, config->proxy.issuers[i].key_file);
}
