#include "tests/unit/scratch_folder.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base.h"

char scratch_folder[] = "/tmp/rowfence-unit-XXXXXX";

void scratch_folder_make(void)
{
    cr_assert_not_null(mkdtemp(scratch_folder));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

void scratch_folder_remove(void)
{
    cr_expect_eq(nftw(scratch_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

void scratch_folder_write(const char *name, const char *text)
{
    AUTO_FREE char *path = xasprintf("%s/%s", scratch_folder, name);
    FILE *file = fopen(path, "w");
    cr_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}
