/* Linked into programs that must start quickly, so it uses neither libcurl nor OpenSSL. */
#include "gateway/gateway.h"

#include <string.h>

#include "common/file.h"
#include "common/spawn.h"

pid_t gateway_spawn(const char *config_path, const char *socket_name, struct error *error)
{
    AUTO_FREE char *program = file_find_program("rowfence-gateway", error);
    if (!program)
        return -1;
    const char *const words[] = {program, config_path, socket_name, NULL};
    AUTO_CLOSE int output = -1;
    pid_t child = spawn_with_output(&(struct spawn){words, .keeps_stderr = true}, &output, error);
    if (child < 0)
        return -1;

    AUTO_BUF struct buf report = {0};
    if (file_read_descriptor(output, "the gateway's report", sizeof *error, &report, error)) {
        if (strcmp(buf_text(&report), GATEWAY_READY) == 0)
            return child;
        error_set(error, "cannot start the API gateway: %s",
                  report.length ? report.data : "it ended without saying why");
    }
    spawn_finish(child);
    return -1;
}
