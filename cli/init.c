#include <stdio.h>

#include "cli/arguments.h"
#include "cli/setup_rewriter.h"
#include "setup/init/draft.h"

int command_init(int argc, char **argv)
{
    struct argument_list schemas = {0};
    struct draft_options draft = {.rewriters = {setup_rewriter_open, setup_rewriter_close}};
    const struct command_option options[] = {
        {"schema", "NAME", "a schema for tenants; may repeat (default: public, or the largest)",
         .list = &schemas},
        {"tenant-column", "NAME", "the tenant column, in place of a guess",
         .text = &draft.tenant_column},
    };
    const struct command_usage usage = {
        "init URL > " CONFIG_DEFAULT_PATH,
        "Reads a database's schema, and prints a configuration to start from. It hides\n"
        "columns that look like secrets. Tables that it cannot classify are comments, and stay\n"
        "out of reach.",
        options, COUNT_OF(options), .most_operands = 1};
    AUTO_ARGUMENTS struct arguments arguments;
    arguments_parse(&arguments, &usage, argc, argv);
    if (arguments.operands.count == 0)
        return command_fail(EXIT_USAGE,
                            "name the database: rowfence init postgresql://USER@HOST/NAME");

    draft.upstream = arguments.operands.items[0];
    draft.schemas = schemas.items;
    draft.schema_count = schemas.count;
    AUTO_BUF struct buf yaml = {0};
    AUTO_BUF struct buf summary = {0};
    struct error error;
    if (!draft_configuration(&draft, &yaml, &summary, &error))
        return command_fail(EXIT_USAGE, "%s", error.message);
    fputs(yaml.data, stdout);
    fflush(stdout);
    fputs(summary.data, stderr);
    return EXIT_OK;
}
