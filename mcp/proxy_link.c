#include "mcp/proxy_link.h"

#include <inttypes.h>
#include <openssl/x509.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/handoff.h"
#include "runner/network/service.h"
#include "state/mcp_login.h"

#define PORT "5432"

enum {
    START_PATIENCE_MS = 120 * 1000,
    RETRY_US = 1000 * 1000
};

struct proxy_link {
    const struct mcp_options *options;
    char name[40]; /* after an @, libpq takes it for a folder in the abstract namespace */
    int listener;

    pthread_mutex_t lock; /* for the rest */
    int handoff;          /* the proxy accepts while this is open; or -1 */
    bool is_private;
    struct service private_proxy;
    int64_t retry_us;
};

static bool bind_listener(struct proxy_link *link, struct error *error)
{
    uint64_t noise = 0;
    if (getrandom(&noise, sizeof noise, 0) != sizeof noise)
        abort();
    snprintf(link->name, sizeof link->name, "@mcp-%016" PRIx64, noise);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length =
        snprintf(address.sun_path, sizeof address.sun_path, "%s/.s.PGSQL." PORT, link->name);
    address.sun_path[0] = '\0';
    link->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return (link->listener >= 0 &&
            bind(link->listener, (struct sockaddr *)&address,
                 offsetof(struct sockaddr_un, sun_path) + (size_t)length) == 0 &&
            listen(link->listener, SOMAXCONN) == 0) ||
           error_errno(error, "cannot make a socket for the proxy");
}

struct proxy_link *proxy_link_open(const struct mcp_options *options, struct error *error)
{
    struct proxy_link *link = xmalloc(sizeof *link);
    *link = (struct proxy_link){.options = options,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .handoff = -1,
                                .private_proxy = SERVICE_NONE};
    if (bind_listener(link, error) && proxy_link_ensure(link, error))
        return link;
    proxy_link_close(link);
    return NULL;
}

void proxy_link_close(struct proxy_link *link)
{
    if (!link)
        return;
    close_at(&link->handoff);
    service_stop(&link->private_proxy);
    close_at(&link->listener);
    free(link);
}

static bool is_readable(int descriptor, int patience_ms)
{
    return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, patience_ms) > 0;
}

static bool hand_over(struct proxy_link *link, const char *socket_name, struct error *error)
{
    const struct handoff handoff = {.listeners = {link->listener}, .listener_count = 1};
    int connection = handoff_connect(link->options->state_dir, socket_name, error);
    if (connection < 0 || !handoff_send(connection, &handoff, error)) {
        close_at(&connection);
        return false;
    }
    close_at(&link->handoff);
    link->handoff = connection;
    return true;
}

static bool start_private_proxy(struct proxy_link *link, struct error *error)
{
    struct service *proxy = &link->private_proxy;
    service_stop(proxy);
    AUTO_FREE char *name = xasprintf("%s.sock", link->name + 1);
    AUTO_FREE char *program = file_find_program("rowfence-core", error);
    const char *const words[] = {program,
                                 "serve",
                                 "--private",
                                 name,
                                 "-c",
                                 link->options->config_path,
                                 link->options->http ? "--jwt" : NULL,
                                 NULL};
    if (!program || !service_start(proxy, words, link->options->environment, error))
        return false;
    if (!is_readable(proxy->report, START_PATIENCE_MS) || !service_read_report(proxy))
        return error_set(error, "the proxy did not start");
    return hand_over(link, name, error);
}

static bool find_proxy(struct proxy_link *link, struct error *error)
{
    if (link->handoff >= 0 && is_readable(link->handoff, 0)) {
        close(link->handoff);
        link->handoff = -1;
    }
    if (link->handoff >= 0 && !link->is_private)
        return true;
    /* `serve` takes over as soon as it is there, since only it follows a reload of the policy. */
    link->is_private = !hand_over(link, HANDOFF_PROXY_SOCKET, error);
    if (link->handoff >= 0)
        return true;
    if (clock_steady_us() < link->retry_us)
        return error_set(error, "the proxy did not start");
    if (start_private_proxy(link, error))
        return true;
    link->retry_us = clock_steady_us() + RETRY_US;
    return false;
}

bool proxy_link_ensure(struct proxy_link *link, struct error *error)
{
    if (link->options->sandbox->remote.host)
        return true;
    pthread_mutex_lock(&link->lock);
    bool found = find_proxy(link, error);
    pthread_mutex_unlock(&link->lock);
    return found;
}

PGconn *proxy_link_dial(const struct proxy_link *link, const char *user, const char *password)
{
    const struct remote_proxy *remote = &link->options->sandbox->remote;
    const char *const settings[][2] = {
        {"host", remote->host ? remote->host : link->name},
        {"port", remote->host ? remote->port : PORT},
        {"sslmode", remote->host && remote->tls ? "verify-full" : "disable"},
        {"sslrootcert", remote->ca_file ? remote->ca_file : X509_get_default_cert_file()},
        {"gssencmode", "disable"},
        {"user", user},
        {"password", password},
        {"dbname", "rowfence"},
        {"client_encoding", "UTF8"},
        {"application_name", MCP_LOGIN_APPLICATION},
    };
    const char *keys[COUNT_OF(settings) + 1] = {0};
    const char *values[COUNT_OF(settings) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        keys[i] = settings[i][0];
        values[i] = settings[i][1];
    }
    return PQconnectStartParams(keys, values, 0);
}
