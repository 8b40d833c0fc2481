/* Command-line options, read from a table that also gives each command its --help. */
#pragma once

#include "cli/commands.h"
#include "cli/config/config.h"

struct argument_list {
    const char **items;
    size_t count;
};

/* Exactly one of `flag`, `text` and `list` says where the option goes. */
struct command_option {
    const char *name; /* without its dashes */
    const char *value_name;
    const char *help;
    bool *flag;
    const char **text;
    struct argument_list *list; /* for an option that may repeat */
};

struct command_usage {
    const char *synopsis; /* after "rowfence " */
    const char *description;
    const struct command_option *options;
    size_t option_count;
    size_t most_operands;
    bool operands_end_options; /* what follows the first operand belongs to it */
};

struct arguments {
    struct arena arena;
    const char *config_path;
    struct argument_list operands; /* followed by a NULL */
    struct config *config;
};

/* Adds -c, --config and --help. Exits after printing the help, or a usage error. */
void arguments_parse(struct arguments *arguments, const struct command_usage *usage, int argc,
                     char **argv);
/* Fills `config`, which arguments_free() releases. */
MUST_CHECK bool arguments_load_config(struct arguments *arguments, struct error *error);
/* The same, but exits saying why not. */
NEVER_NULL struct config *arguments_config(struct arguments *arguments);
void arguments_free(struct arguments *arguments);
#define AUTO_ARGUMENTS CLEANUP(arguments_free)

/* Prints "rowfence: MESSAGE" to standard error and returns `status`. */
PRINTF_LIKE(2, 3) int command_fail(enum exit_status status, const char *format, ...);
