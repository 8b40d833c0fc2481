/* A folder that lasts for one test. */
#pragma once

#include <criterion/criterion.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base.h"

static char scratch[] = "/tmp/rowfence-unit-XXXXXX";

static inline void scratch_make(void)
{
    cr_assert_not_null(mkdtemp(scratch));
}

static inline int scratch_remove_entry(const char *path, const struct stat *status, int kind,
                                       struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

static inline void scratch_remove(void)
{
    nftw(scratch, scratch_remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static inline void scratch_write(const char *name, const char *text)
{
    AUTO_FREE char *path = xasprintf("%s/%s", scratch, name);
    FILE *file = fopen(path, "w");
    cr_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}
