#include "audit/store/layout.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audit/store/seal.h"

enum {
    LONGEST_PLAIN_NAME = 128
};

void layout_add_name(struct buf *path, const char *text)
{
    size_t start = path->length;
    for (const char *c = text; *c; c++) {
        if ((*c >= 'a' && *c <= 'z') || (*c >= 'A' && *c <= 'Z') || (*c >= '0' && *c <= '9') ||
            *c == '_' || *c == '-')
            buf_add_byte(path, *c);
        else
            buf_printf(path, "%%%02X", (unsigned char)*c);
    }
    if (!*text || path->length - start > LONGEST_PLAIN_NAME) {
        buf_truncate(path, *text ? start + LONGEST_PLAIN_NAME : start);
        buf_add_byte(path, '~');
        buf_add(path, seal_digest(text, strlen(text)).hex, SEAL_LENGTH);
    }
}

char *layout_folder(const char *tenant)
{
    if (!tenant)
        return xstrdup(LAYOUT_SYSTEM);
    struct buf path = {0};
    buf_add_text(&path, LAYOUT_TENANTS "/");
    layout_add_name(&path, tenant);
    return buf_take(&path);
}

char *layout_file(const char *chain, int64_t number, const char *suffix)
{
    return xasprintf("%s/%06" PRId64 "%s", chain, number, suffix);
}

static DIR *open_folder(int state, const char *path)
{
    errno = ENOENT;
    int descriptor = state < 0 ? -1 : openat(state, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!folder && descriptor >= 0)
        close(descriptor);
    return folder;
}

bool layout_scan_chain(int state, const char *chain, int64_t after, struct chain_files *files)
{
    *files = (struct chain_files){0};
    DIR *folder = open_folder(state, chain);
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        size_t digits = strspn(entry->d_name, "0123456789");
        if (digits < 6 || digits > 15 || (digits > 6 && entry->d_name[0] == '0'))
            continue;
        int64_t number = strtoll(entry->d_name, NULL, 10);
        const char *suffix = entry->d_name + digits;
        if (strcmp(suffix, LAYOUT_EXPIRED) == 0 && number > files->expired)
            files->expired = number;
        if (strcmp(suffix, LAYOUT_RECORDS) != 0 || number <= after)
            continue;
        if (!files->oldest || number < files->oldest)
            files->oldest = number;
        if (number > files->newest)
            files->newest = number;
    }
    closedir(folder);
    return true;
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static bool is_folder(DIR *parent, const struct dirent *entry)
{
    struct stat status;
    if (entry->d_type != DT_UNKNOWN && entry->d_type != DT_LNK)
        return entry->d_type == DT_DIR;
    return fstatat(dirfd(parent), entry->d_name, &status, 0) == 0 && S_ISDIR(status.st_mode);
}

bool layout_list_folders(int state, const char *folder, struct arena *arena, path_list *paths)
{
    DIR *listing = open_folder(state, folder);
    if (!listing)
        return errno == ENOENT;
    size_t first = paths->count;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (entry->d_name[0] != '.' && is_folder(listing, entry))
            LIST_ADD(arena, *paths, arena_printf(arena, "%s/%s", folder, entry->d_name));
    }
    closedir(listing);
    if (paths->count > first)
        qsort(paths->items + first, paths->count - first, sizeof *paths->items, compare_paths);
    return true;
}

bool layout_list_all_chains(int state, struct arena *arena, path_list *chains)
{
    path_list tenants = {0};
    if (!layout_list_folders(state, LAYOUT_SYSTEM, arena, chains) ||
        !layout_list_folders(state, LAYOUT_TENANTS, arena, &tenants))
        return false;
    for (size_t i = 0; i < tenants.count; i++) {
        if (!layout_list_folders(state, tenants.items[i], arena, chains))
            return false;
    }
    return true;
}
