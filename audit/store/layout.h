/*
 * Where the log lives. Paths are relative to `state`: state_dir, opened, or -1 when there is none.
 *
 *     audit/tenants/TENANT/CHAIN/000001.jsonl
 *     audit/system/CHAIN/000001.jsonl           records that belong to no tenant
 */
#pragma once

#include "common/arena.h"
#include "common/buf.h"

#define LAYOUT_ROOT "audit"
#define LAYOUT_TENANTS LAYOUT_ROOT "/tenants"
#define LAYOUT_SYSTEM LAYOUT_ROOT "/system"
#define LAYOUT_RECORDS ".jsonl"
/* What retention leaves of a chain's newest expired file. */
#define LAYOUT_EXPIRED ".expired"

/* Adds any text as one short file name, which no other text gets. */
void layout_add_name(struct buf *path, const char *text);
/* The folder of a tenant's chains, for free(). NULL is no tenant. */
NEVER_NULL char *layout_folder(const char *tenant);
NEVER_NULL char *layout_file(const char *chain, int64_t number, const char *suffix);

/* The numbers of a chain's files; each is 0 when there is no such file. */
struct chain_files {
    int64_t oldest;
    int64_t newest;
    int64_t expired;
};
/* Counts only files of records whose number is above `after`. On failure errno has the cause. */
MUST_CHECK bool layout_scan_chain(int state, const char *chain, int64_t after,
                                  struct chain_files *files);

typedef LIST_OF(const char *) path_list;
/* Both add paths in order of name. A folder that does not exist has none. */
MUST_CHECK bool layout_list_folders(int state, const char *folder, struct arena *arena,
                                    path_list *paths);
MUST_CHECK bool layout_list_all_chains(int state, struct arena *arena, path_list *chains);
