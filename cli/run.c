#include "runner/run.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "cli/claims.h"
#include "cli/result_file.h"
#include "cli/secret_paths.h"
#include "gateway/gateway.h"
#include "runner/path.h"
#include "state/token.h"

struct choices {
    const char *tenant;
    const char *result_path;
    struct claim_options claims;
    bool may_write;
    bool allow_weak_limits;
    bool database_only;
    struct argument_list read_only;
    struct argument_list writable;
    struct argument_list environment;
    const char *limits[LIMIT_COUNT];
};

static void parse(struct arguments *arguments, struct choices *choices, int argc, char **argv)
{
    static const char *const value_names[] = {[LIMIT_IN_BYTES] = "SIZE",
                                              [LIMIT_IN_CORES] = "N",
                                              [LIMIT_IN_TIME] = "TIME",
                                              [LIMIT_IN_NUMBERS] = "N"};
    const struct command_option general[] = {
        {"tenant", "T", "the tenant whose rows and APIs it reaches", .text = &choices->tenant},
        {"write", NULL, "allow writes to the database", .flag = &choices->may_write},
        {"subject", "S", "who it acts for; the log records it", .text = &choices->claims.subject},
        {"claim", "NAME=VALUE", "a text for the policy's claim(); may repeat",
         .list = &choices->claims.claims},
        {"ro", "PATH[:/TARGET]", "share a file or folder, read-only", .list = &choices->read_only},
        {"rw", "PATH[:/TARGET]", "share one for writing", .list = &choices->writable},
        {"env", "NAME[=VALUE]", "set a variable, or pass one on", .list = &choices->environment},
        {"database-only", NULL, "leave out the configured APIs, storage and writable shares",
         .flag = &choices->database_only},
        {"result", "FILE", "write how the run ended, as JSON", .text = &choices->result_path},
        {"allow-weak-limits", NULL, "run even where no cgroup enforces memory, cpus and tasks",
         .flag = &choices->allow_weak_limits},
    };
    struct command_option options[COUNT_OF(general) + LIMIT_COUNT];
    memcpy(options, general, sizeof general);
    char helps[LIMIT_COUNT][80];
    for (size_t i = 0; i < LIMIT_COUNT; i++) {
        const struct limit_rule *rule = &limit_rules[i];
        snprintf(helps[i], sizeof helps[i], "limit %s (default %s)", rule->help, rule->fallback);
        options[COUNT_OF(general) + i] = (struct command_option){
            rule->flag, value_names[rule->unit], helps[i], .text = &choices->limits[i]};
    }
    const struct command_usage usage = {
        "run --tenant T [OPTION]... -- COMMAND...",
        "Runs a command in a fresh sandbox, whose only ways out are the database, as the tenant,\n"
        "and the tenant's APIs. The exit status is the command's, or 124 after a timeout, 125\n"
        "when the sandbox could not be set up, and 137 when another limit or a revocation\n"
        "ended it.",
        options,
        COUNT_OF(options),
        .most_operands = SIZE_MAX,
        .operands_end_options = true};
    arguments_parse(arguments, &usage, argc, argv);
}

static void keep_database_only(struct config *config)
{
    struct runner_options *options = &config->sandbox;
    size_t kept = 0;
    for (size_t i = 0; i < options->shares.count; i++) {
        if (!options->shares.items[i].writable)
            options->shares.items[kept++] = options->shares.items[i];
    }
    options->shares.count = kept;
    options->withholds_storage = true;
}

static bool apply_choices(const struct choices *choices, struct config *config, struct error *error)
{
    struct runner_options *options = &config->sandbox;
    struct arena *arena = &config->arena;
    for (int i = 0; i < LIMIT_COUNT; i++) {
        if (choices->limits[i] &&
            !limit_read((enum limit)i, choices->limits[i], &options->limits[i], error))
            return error_set(error, "--%s: %s", limit_rules[i].flag, error->message);
    }
    options->allow_weak_limits |= choices->allow_weak_limits;
    if (choices->database_only)
        keep_database_only(config);
    for (size_t i = 0; i < choices->read_only.count; i++)
        LIST_ADD(arena, options->shares, share_read(arena, choices->read_only.items[i], false));
    for (size_t i = 0; i < choices->writable.count; i++)
        LIST_ADD(arena, options->shares, share_read(arena, choices->writable.items[i], true));
    for (size_t i = 0; i < choices->environment.count; i++)
        LIST_ADD(arena, options->environment, choices->environment.items[i]);
    return true;
}

static struct run_request make_request(const struct choices *choices, struct config *config,
                                       const char *const *command)
{
    struct arena *arena = &config->arena;
    struct run_request request = {
        .options = &config->sandbox,
        .audit = &config->audit,
        .config_path = config->path,
        .state_dir = config->state_dir,
        .tenant = choices->tenant,
        .may_write = choices->may_write,
        .command = command,
        .authority_path = path_join(arena, config->state_dir, GATEWAY_AUTHORITY_FILE),
        .start_gateway = gateway_spawn,
    };
    for (size_t i = 0; i < config->gateway.api_count; i++) {
        const struct api *api = &config->gateway.apis[i];
        if (!choices->database_only && api_allows_tenant(api, choices->tenant))
            LIST_ADD(arena, request.endpoints, (struct endpoint){api->host, api->port});
    }
    secret_paths_add(&request, config);
    return request;
}

/* Returns false for bad usage or configuration. */
static bool run_as_chosen(struct arguments *arguments, const struct choices *choices,
                          struct run_result *result)
{
    struct error *error = &result->reason;
    if (!choices->tenant)
        return error_set(error, "name the tenant with --tenant");
    if (arguments->operands.count == 0)
        return error_set(error, "name the command to run, after --");
    if (!tenant_is_valid(choices->tenant, error))
        return false;
    if (!arguments_load_config(arguments, error) ||
        !apply_choices(choices, arguments->config, error))
        return false;
    struct run_request request =
        make_request(choices, arguments->config, arguments->operands.items);
    if (!claim_options_read(&choices->claims, &arguments->config->arena, &request.claims, error))
        return false;
    request.subject = claim_list_get(request.claims, CLAIM_SUBJECT);
    run_command(&request, result);
    return true;
}

/* Otherwise the next file to be opened would be taken for a closed stream. */
static void fill_standard_streams(void)
{
    for (int stream = 0; stream <= STDERR_FILENO; stream++) {
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) != stream)
            abort();
    }
}

static int run_and_report(struct arguments *arguments, const struct choices *choices,
                          const struct result_file *out)
{
    struct run_result result;
    result_init(&result);
    if (!run_as_chosen(arguments, choices, &result))
        result.code = EXIT_USAGE;
    int status = result_exit_status(&result);
    if (result.reason.message[0])
        command_fail(EXIT_FINDING, "%s", result.reason.message);

    AUTO_BUF struct buf json = {0};
    result_add_json(&json, &result, choices->tenant);
    result_free(&result);
    if (result_file_write(out, &json))
        return status;
    command_fail(EXIT_FINDING, "cannot write %s: %s", out->path, strerror(errno));
    return status ? status : STATUS_SETUP_FAILED;
}

int command_run(int argc, char **argv)
{
    fill_standard_streams();
    struct choices choices = {0};
    AUTO_ARGUMENTS struct arguments arguments;
    parse(&arguments, &choices, argc, argv);

    CLEANUP(result_file_close) struct result_file out;
    if (!result_file_open(&out, choices.result_path))
        return command_fail(EXIT_USAGE, "cannot write %s: %s", out.path, strerror(errno));
    return run_and_report(&arguments, &choices, &out);
}
