/*
 * Keepalives find a host that has gone, but not one whose kernel still answers for a PostgreSQL
 * that has stopped. Nor does silence prove anything, since a query can be slow. So a silent host is
 * asked for a new connection, and counts as hung only when that goes unanswered too.
 */
#include "loader/hosts.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/buf.h"
#include "common/clock.h"

#define CONNECT_TIMEOUT_S "5"

enum {
    /* libpq counts in whole seconds, so it can give up one early. */
    TIMED_OUT_US = 4 * 1000 * 1000,
    AVOIDED_US = 30 * 1000 * 1000,
    MOST_PARAMETERS = 20
};

static pthread_mutex_t known_lock = PTHREAD_MUTEX_INITIALIZER;
static struct host *known;

static struct host *find_host(const char *name, const char *port)
{
    port = port[0] ? port : "5432";
    pthread_mutex_lock(&known_lock);
    struct host *host = known;
    while (host && (strcmp(host->name, name) != 0 || strcmp(host->port, port) != 0))
        host = host->next;
    if (!host) {
        host = xcalloc(1, sizeof *host);
        host->name = xstrdup(name);
        host->port = xstrdup(port);
        host->next = known;
        known = host;
    }
    pthread_mutex_unlock(&known_lock);
    return host;
}

struct host *host_of(const PGconn *connection)
{
    return find_host(PQhost(connection), PQport(connection));
}

struct parameters {
    const char *keys[MOST_PARAMETERS];
    const char *values[MOST_PARAMETERS];
    size_t count;
};

/* A later value overrides an earlier one, unless it is NULL or empty. */
static void add(struct parameters *parameters, const char *key, const char *value)
{
    parameters->keys[parameters->count] = key;
    parameters->values[parameters->count++] = value;
}

static struct parameters parameters_for(const char *upstream, struct connection_wishes wishes)
{
    struct parameters parameters = {0};
    add(&parameters, "connect_timeout", CONNECT_TIMEOUT_S);
    add(&parameters, "keepalives_idle", "5");
    add(&parameters, "keepalives_interval", "2");
    add(&parameters, "keepalives_count", "3");
    /* It also ends a connection whose server is only too busy to read, as in a long pipeline. */
    add(&parameters, "tcp_user_timeout", wishes.is_raw ? NULL : "10000");
    add(&parameters, "fallback_application_name", wishes.application_name);
    add(&parameters, "dbname", upstream);
    add(&parameters, "options", wishes.options);
    add(&parameters, "client_encoding", "UTF8");
    add(&parameters, "gssencmode", wishes.is_raw ? "disable" : NULL);
    return parameters;
}

static void aim(struct parameters *parameters, const char *name, const char *address,
                const char *port)
{
    add(parameters, "host", name);
    add(parameters, "hostaddr", address);
    add(parameters, "port", port);
}

/* The three lists of an upstream string, each with commas between its items. */
struct host_list {
    const char *names, *addresses, *ports;
};

static const char *option_value(const PQconninfoOption *options, const char *keyword)
{
    for (; options && options->keyword; options++) {
        if (options->val && strcmp(options->keyword, keyword) == 0)
            return options->val;
    }
    return "";
}

static size_t item_count(const char *list)
{
    size_t count = list[0] != '\0';
    for (; (list = strchr(list, ',')); list++)
        count++;
    return count;
}

/* A list of one item, such as a port, serves every host. */
static char *item_at(const char *list, size_t index)
{
    for (; index && strchr(list, ','); index--)
        list = strchr(list, ',') + 1;
    return xstrndup(list, strcspn(list, ","));
}

static struct host *host_at(const struct host_list *list, size_t index)
{
    AUTO_FREE char *name = item_at(list->names[0] ? list->names : list->addresses, index);
    AUTO_FREE char *port = item_at(list->ports, index);
    return find_host(name, port);
}

/* A list of another length is left to libpq, to repeat or to complain of. */
static char *in_order(const char *list, const size_t *order, size_t count)
{
    AUTO_BUF struct buf ordered = {0};
    for (size_t i = 0; i < count && item_count(list) == count; i++) {
        AUTO_FREE char *item = item_at(list, order[i]);
        buf_printf(&ordered, "%s%s", i ? "," : "", item);
    }
    return xstrdup(buf_text(&ordered));
}

/* The hosts that are avoided come last. */
static size_t *choose_order(const struct host_list *list, size_t count, int64_t now)
{
    size_t *order = xcalloc(count + 1, sizeof *order);
    for (size_t i = 0, front = 0, back = count; i < count; i++)
        order[now < host_at(list, i)->avoided_until_us ? --back : front++] = i;
    return order;
}

PGconn *hosts_connect(const char *upstream, struct connection_wishes wishes)
{
    PQconninfoOption *parsed = PQconninfoParse(upstream, NULL);
    const struct host_list list = {option_value(parsed, "host"), option_value(parsed, "hostaddr"),
                                   option_value(parsed, "port")};
    size_t count = item_count(list.names[0] ? list.names : list.addresses);
    int64_t started_us = clock_steady_us();
    AUTO_FREE size_t *order = choose_order(&list, count, started_us);
    AUTO_FREE char *names = in_order(list.names, order, count);
    AUTO_FREE char *addresses = in_order(list.addresses, order, count);
    AUTO_FREE char *ports = in_order(list.ports, order, count);

    struct parameters parameters = parameters_for(upstream, wishes);
    aim(&parameters, names, addresses, ports);
    PGconn *connection = PQconnectdbParams(parameters.keys, parameters.values, true);
    if (PQstatus(connection) == CONNECTION_OK) {
        struct host *reached = host_of(connection);
        int64_t now = clock_steady_us();
        reached->heard_us = now;
        for (size_t i = 0;
             now - started_us >= TIMED_OUT_US && i < count && host_at(&list, order[i]) != reached;
             i++)
            host_at(&list, order[i])->avoided_until_us = now + AVOIDED_US;
    }
    PQconninfoFree(parsed);
    return connection;
}

PGconn *host_connect(const struct host *host, const char *address, const char *upstream,
                     struct connection_wishes wishes)
{
    struct parameters parameters = parameters_for(upstream, wishes);
    aim(&parameters, host->name, address, host->port);
    add(&parameters, "target_session_attrs", "any");
    return PQconnectdbParams(parameters.keys, parameters.values, true);
}

bool host_is_hung(struct host *host, const char *address, const char *upstream)
{
    struct parameters parameters = parameters_for(upstream, (struct connection_wishes){0});
    aim(&parameters, host->name, address, host->port);
    add(&parameters, "connect_timeout", CONNECT_TIMEOUT_S);
    int64_t started_us = clock_steady_us();
    PGPing answer = PQpingParams(parameters.keys, parameters.values, true);
    int64_t now = clock_steady_us();
    /* A quick failure is a refusal, or our own lack of descriptors. */
    if (answer != PQPING_NO_RESPONSE || now - started_us < TIMED_OUT_US)
        host->heard_us = now;
    if (host->heard_us > started_us)
        return false;
    host->avoided_until_us = now + AVOIDED_US;
    if (atomic_exchange(&host->hung_us, now) < started_us)
        fprintf(stderr, "rowfence: the upstream server at %s, port %s, has stopped answering\n",
                host->name, host->port);
    return true;
}
