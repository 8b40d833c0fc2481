#include "runner/host/prepare.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/handoff.h"
#include "runner/host/command.h"
#include "runner/host/storage.h"
#include "runner/host/view.h"

#define DATABASE_NAME "rowfence"

void plan_init(struct plan *plan, const struct run_request *request)
{
    bool privileged = geteuid() == 0;
    *plan = (struct plan){
        .request = request,
        .privileged = privileged,
        .host_user = privileged ? request->options->host_user : geteuid(),
        .host_group = privileged ? request->options->host_user : getegid(),
        .folder = SANDBOX_HOME,
    };
    view_add_system(plan);
}

/* A later setting replaces an earlier one of the same name. */
static void put_variable(struct plan *plan, const char *setting)
{
    size_t through_equals = strcspn(setting, "=") + 1;
    for (size_t i = 0; i < plan->environment.count; i++) {
        if (strncmp(plan->environment.items[i], setting, through_equals) == 0) {
            plan->environment.items[i] = setting;
            return;
        }
    }
    LIST_ADD(&plan->arena, plan->environment, setting);
}

static PRINTF_LIKE(2, 3) void set_variable(struct plan *plan, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    put_variable(plan, arena_vprintf(&plan->arena, format, arguments));
    va_end(arguments);
}

static void describe_database(struct plan *plan)
{
    /* With the user as a parameter, the URL is also JDBC's once "jdbc:" is put before it. */
    const char *url =
        arena_printf(&plan->arena, "postgresql://127.0.0.1:%d/" DATABASE_NAME "?user=" SANDBOX_NAME,
                     SANDBOX_DATABASE_PORT);
    set_variable(plan, "DATABASE_URL=%s", url);
    set_variable(plan, "JDBC_DATABASE_URL=jdbc:%s", url);
    set_variable(plan, "PGPORT=%d", SANDBOX_DATABASE_PORT);
    put_variable(plan, "PGHOST=127.0.0.1");
    put_variable(plan, "PGUSER=" SANDBOX_NAME);
    put_variable(plan, "PGDATABASE=" DATABASE_NAME);
    put_variable(plan, "PGSSLMODE=disable");
}

/* Runtimes size their heaps and thread pools by the host, which would break the limits. */
static void describe_limits(struct plan *plan)
{
    const int64_t *limits = plan->request->options->limits;
    int64_t cores = (limits[LIMIT_CPUS] + 999) / 1000;
    /* Java has one variable for all options. Only Debian's finds this store unaided. */
    const char *java_trust =
        plan->authority.length > 0 ? " -Djavax.net.ssl.trustStore=" SANDBOX_JAVA_AUTHORITY : "";
    set_variable(plan, "OMP_NUM_THREADS=%" PRId64, cores);
    set_variable(plan, "GOMAXPROCS=%" PRId64, cores);
    set_variable(plan,
                 "JAVA_TOOL_OPTIONS=-XX:ActiveProcessorCount=%" PRId64 " -XX:MaxRAM=%" PRId64
                 " -XX:MaxRAMPercentage=50%s",
                 cores, limits[LIMIT_MEMORY], java_trust);
}

static void describe_sandbox(struct plan *plan, const char *run)
{
    static const char *const authority_variables[] = {"SSL_CERT_FILE", "CURL_CA_BUNDLE",
                                                      "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"};
    put_variable(plan, "PATH=" SANDBOX_PATH);
    if (plan->tool_folder)
        set_variable(plan, "PATH=%s:" SANDBOX_PATH, plan->tool_folder);
    put_variable(plan, "HOME=" SANDBOX_HOME);
    put_variable(plan, "USER=" SANDBOX_NAME);
    put_variable(plan, "LANG=C.UTF-8");
    set_variable(plan, "ROWFENCE_TENANT=%s", plan->request->tenant);
    set_variable(plan, "ROWFENCE_RUN=%s", run);
    if (plan->storage)
        put_variable(plan, "ROWFENCE_STORAGE=" SANDBOX_STORAGE);
    for (size_t i = 0; plan->authority.length > 0 && i < COUNT_OF(authority_variables); i++)
        set_variable(plan, "%s=" SANDBOX_AUTHORITY, authority_variables[i]);
    if (isatty(STDOUT_FILENO)) /* someone is watching, and the command sees only a pipe */
        put_variable(plan, "PYTHONUNBUFFERED=1");
}

static bool plan_environment(struct plan *plan, const char *run, struct error *error)
{
    describe_sandbox(plan, run);
    describe_database(plan);
    describe_limits(plan);
    const struct runner_options *options = plan->request->options;
    for (size_t i = 0; i < options->environment.count; i++) {
        const char *setting = options->environment.items[i];
        const char *own_value = getenv(setting);
        if (setting[0] == '=' || !setting[0])
            return error_set(error, "the variable \"%s\" has no name; write NAME=VALUE", setting);
        if (strchr(setting, '='))
            put_variable(plan, setting);
        else if (own_value)
            set_variable(plan, "%s=%s", setting, own_value);
    }
    LIST_ADD(&plan->arena, plan->environment, NULL);
    return true;
}

static bool plan_api_ports(struct plan *plan, struct error *error)
{
    for (size_t i = 0; i < plan->request->endpoints.count; i++) {
        const struct endpoint *endpoint = &plan->request->endpoints.items[i];
        if (endpoint->port == SANDBOX_DATABASE_PORT)
            return error_set(error,
                             "the API at %s uses port %d, which is the database's in a "
                             "sandbox; give it another, and the real one in connect_to",
                             endpoint->host, endpoint->port);
        bool known = false;
        for (size_t j = 0; j < plan->api_ports.count; j++)
            known |= plan->api_ports.items[j] == endpoint->port;
        if (!known)
            LIST_ADD(&plan->arena, plan->api_ports, endpoint->port);
    }
    return plan->api_ports.count <= HANDOFF_MAX_LISTENERS ||
           error_set(error, "a tenant's APIs may use at most %d ports", HANDOFF_MAX_LISTENERS);
}

bool plan_complete(struct plan *plan, const char *run, struct error *error)
{
    return storage_prepare(plan, error) && view_add_shares(plan, error) &&
           command_plan(plan, error) && view_settle(plan, error) &&
           view_hide_secrets(plan, error) && view_hide_sockets(plan, error) &&
           plan_api_ports(plan, error) && plan_environment(plan, run, error);
}

void plan_free(struct plan *plan)
{
    for (size_t i = 0; i < plan->binds.count; i++)
        close_at(&plan->binds.items[i].tree);
    buf_free(&plan->authority);
    arena_free(&plan->arena);
}
