#include "cli/arguments.h"

#include <stdio.h>
#include <stdlib.h>
#include <stdnoreturn.h>
#include <string.h>
#include <unistd.h>

#include "common/spelling.h"

struct parser {
    struct arguments *arguments;
    const struct command_usage *usage;
    LIST_OF(struct command_option) options; /* the command's, and the common ones */
    bool *given;
    char **argv;
    int argc;
    int next;
};

int command_fail(enum exit_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("rowfence: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return (int)status;
}

static noreturn void leave(struct arguments *arguments, enum exit_status status)
{
    arguments_free(arguments);
    exit((int)status);
}

static noreturn PRINTF_LIKE(2, 3) void fail_usage(struct parser *parser, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    command_fail(EXIT_USAGE, "%s\nUsage: rowfence %s\nSee `rowfence %s --help`.",
                 arena_vprintf(&parser->arguments->arena, format, values), parser->usage->synopsis,
                 parser->argv[0]);
    va_end(values);
    leave(parser->arguments, EXIT_USAGE);
}

static const char *label_of(struct arena *arena, const struct command_option *option)
{
    const char *short_form = strcmp(option->name, "config") == 0 ? "-c, "
                             : strcmp(option->name, "help") == 0 ? "-h, "
                                                                 : "    ";
    return arena_printf(arena, "%s--%s %s", short_form, option->name,
                        option->value_name ? option->value_name : "");
}

static void print_help(struct parser *parser)
{
    struct arena *arena = &parser->arguments->arena;
    int width = 0;
    for (size_t i = 0; i < parser->options.count; i++) {
        int length = (int)strlen(label_of(arena, &parser->options.items[i]));
        width = length > width ? length : width;
    }
    printf("Usage: rowfence %s\n\n%s\n\nOptions:\n", parser->usage->synopsis,
           parser->usage->description);
    for (size_t i = 0; i < parser->options.count; i++)
        printf("  %-*s  %s\n", width, label_of(arena, &parser->options.items[i]),
               parser->options.items[i].help);
}

static size_t find_option(struct parser *parser, const char *name)
{
    const char **names =
        arena_alloc(&parser->arguments->arena, parser->options.count, sizeof *names);
    for (size_t i = 0; i < parser->options.count; i++) {
        names[i] = parser->options.items[i].name;
        if (strcmp(names[i], name) == 0)
            return i;
    }
    const char *meant = spelling_nearest(name, names, parser->options.count);
    if (meant)
        fail_usage(parser, "unknown option --%s; did you mean --%s?", name, meant);
    fail_usage(parser, "unknown option --%s", name);
}

/* `value` is what was joined to the option, or NULL. */
static void take_option(struct parser *parser, const char *name, const char *value)
{
    size_t index = find_option(parser, name);
    const struct command_option *option = &parser->options.items[index];
    if (option->flag) {
        if (value)
            fail_usage(parser, "--%s takes no value", name);
        *option->flag = true;
        return;
    }
    if (!value && parser->next == parser->argc)
        fail_usage(parser, "--%s needs a value", name);
    if (!value)
        value = parser->argv[parser->next++];
    if (option->list) {
        LIST_ADD(&parser->arguments->arena, *option->list, value);
        return;
    }
    if (parser->given[index])
        fail_usage(parser, "--%s can be given only once", name);
    parser->given[index] = true;
    *option->text = value;
}

static void take_dashed(struct parser *parser, const char *word)
{
    if (word[1] == '-') {
        size_t length = strcspn(word + 2, "=");
        take_option(parser, arena_copy(&parser->arguments->arena, word + 2, length),
                    word[2 + length] ? word + 3 + length : NULL);
    } else if (word[1] == 'c') {
        take_option(parser, "config", word[2] ? word + 2 : NULL);
    } else if (strcmp(word, "-h") == 0) {
        take_option(parser, "help", NULL);
    } else {
        fail_usage(parser, "unknown option %s", word);
    }
}

/* A lone dash is an operand, and so is SQL that starts with a comment. */
static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] && strcspn(word, "=") <= strcspn(word, " \t\r\n");
}

void arguments_parse(struct arguments *arguments, const struct command_usage *usage, int argc,
                     char **argv)
{
    *arguments = (struct arguments){.config_path = CONFIG_DEFAULT_PATH};
    struct arena *arena = &arguments->arena;
    struct parser parser = {arguments, usage, .argv = argv, .argc = argc, .next = 1};
    bool wants_help = false;
    for (size_t i = 0; i < usage->option_count; i++)
        LIST_ADD(arena, parser.options, usage->options[i]);
    LIST_ADD(arena, parser.options,
             (struct command_option){"config", "FILE",
                                     "the configuration (default ./" CONFIG_DEFAULT_PATH ")",
                                     .text = &arguments->config_path});
    LIST_ADD(arena, parser.options,
             (struct command_option){"help", NULL, "show this help", .flag = &wants_help});
    parser.given = arena_alloc(arena, parser.options.count, sizeof(bool));
    arguments->operands.items = arena_alloc(arena, (size_t)argc + 1, sizeof(char *));

    for (bool options_ended = false; parser.next < argc && !wants_help;) {
        const char *word = argv[parser.next++];
        if (!options_ended && strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (!options_ended && is_option(word)) {
            take_dashed(&parser, word);
        } else if (arguments->operands.count == usage->most_operands) {
            fail_usage(&parser, "unexpected argument \"%s\"", word);
        } else {
            arguments->operands.items[arguments->operands.count++] = word;
            options_ended |= usage->operands_end_options;
        }
    }
    if (wants_help) {
        print_help(&parser);
        leave(arguments, EXIT_OK);
    }
}

bool arguments_load_config(struct arguments *arguments, struct error *error)
{
    if (!arguments->config)
        arguments->config = config_load(arguments->config_path, error);
    if (!arguments->config && access(arguments->config_path, F_OK) != 0)
        error_set(error, "%s; name the configuration with -c, or draft one with `rowfence init`",
                  error->message);
    return arguments->config != NULL;
}

struct config *arguments_config(struct arguments *arguments)
{
    struct error error;
    if (arguments_load_config(arguments, &error))
        return arguments->config;
    command_fail(EXIT_USAGE, "%s", error.message);
    leave(arguments, EXIT_USAGE);
}

void arguments_free(struct arguments *arguments)
{
    config_free(arguments->config);
    arena_free(&arguments->arena);
    *arguments = (struct arguments){0};
}
