/*
 * The program that users start. A sandbox must be up in a few milliseconds, which leaves no time
 * to load libpq, so this handles `run` alone and hands every other command to rowfence-core.
 */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "cli/config/conninfo.h"
#include "common/file.h"
#include "parser/version.h"

static const char help[] =
    "Usage: rowfence COMMAND [OPTION]...\n"
    "\n"
    "Gives each tenant a view of a shared PostgreSQL database that holds only its own rows.\n"
    "\n"
    "Set up:\n"
    "  init     draft a configuration from a database\n"
    "  check    say what is unsafe or slow in the database and on this host\n"
    "  harden   print SQL for a least-privilege role and row-level security\n"
    "Use:\n"
    "  serve    run the proxy and the API gateway\n"
    "  token    print a connection URL for a tenant\n"
    "  run      run a command in the sandbox, connected as a tenant\n"
    "  mcp      serve an agent a tenant's tables, queries and sandbox, over MCP\n"
    "  revoke   end a tenant's sessions and tokens\n"
    "Inspect:\n"
    "  rewrite  show what a statement becomes, or why it is refused\n"
    "  verify   judge rewritten SQL by what the server makes of it\n"
    "  prove    compare results with a private copy of a tenant's data\n"
    "  log      read the audit log\n"
    "\n"
    "Each command has --help, and reads ./" CONFIG_DEFAULT_PATH " unless given -c FILE.\n"
    "Exit status: 0 success, 1 a refusal or a finding, 2 bad usage or configuration.\n";

/* Takes the place of conninfo.c. `run` never dials the upstream, and the proxy that does checks. */
bool conninfo_is_readable(const char *conninfo)
{
    (void)conninfo;
    return true;
}

static bool is_any(const char *word, const char *first, const char *second)
{
    return strcmp(word, first) == 0 || strcmp(word, second) == 0;
}

static int hand_to_core(char **argv)
{
    struct error error;
    AUTO_FREE char *core = file_find_program("rowfence-core", &error);
    if (core) {
        execv(core, argv);
        error_errno(&error, "cannot start %s", core);
    }
    return command_fail(EXIT_USAGE, "%s", error.message);
}

/* Turns `-c FILE COMMAND` into `COMMAND -c FILE`, and `help COMMAND` into `COMMAND --help`. */
static void put_command_first(int argc, char **argv)
{
    static char help_option[] = "--help";
    if (argc > 3 && is_any(argv[1], "-c", "--config")) {
        char *command = argv[3];
        memmove(argv + 2, argv + 1, 2 * sizeof *argv);
        argv[1] = command;
    } else if (argc == 3 && strcmp(argv[1], "help") == 0) {
        argv[1] = argv[2];
        argv[2] = help_option;
    }
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs(help, stderr);
        return EXIT_USAGE;
    }
    put_command_first(argc, argv);
    if (is_any(argv[1], "--help", "-h") || strcmp(argv[1], "help") == 0) {
        fputs(help, stdout);
        return EXIT_OK;
    }
    if (is_any(argv[1], "--version", "version")) {
        puts("rowfence " ROWFENCE_VERSION " (parser: " PARSER_VERSION_TEXT ")");
        return EXIT_OK;
    }
    if (strcmp(argv[1], "run") == 0)
        return command_run(argc - 1, argv + 1);
    return hand_to_core(argv);
}
