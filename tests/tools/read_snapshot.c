/*
 * read-snapshot URL < PATHS
 *
 * For each line, brings one snapshot up to date, stores it at that path, and prints the path.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "loader/snapshot.h"

static bool store(const struct buf *records, const char *path, struct error *error)
{
    FILE *file = fopen(path, "we");
    if (!file)
        return error_errno(error, "cannot make %s", path);
    bool written = fwrite(records->data, records->length, 1, file) == 1;
    return (fclose(file) == 0 && written) || error_errno(error, "cannot write %s", path);
}

int main(int argc, char **argv)
{
    struct error error = {"usage: read-snapshot URL < PATHS"};
    AUTO_DATABASE PGconn *connection = argc == 2 ? database_connect(argv[1], &error) : NULL;
    CLEANUP(snapshot_free) struct snapshot snapshot = {0};
    const struct snapshot_source source = {connection, .interrupt = -1};
    bool ok = connection && snapshot_prepare(connection, &error);
    for (char path[4096]; ok && fgets(path, sizeof path, stdin);) {
        path[strcspn(path, "\n")] = '\0';
        ok = snapshot_update(&snapshot, &source, &error) && store(&snapshot.records, path, &error);
        printf("%s\n", ok ? path : "");
        fflush(stdout);
    }
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
