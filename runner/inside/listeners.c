#include "runner/inside/listeners.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "runner/inside/control.h"

/* An API whose URL holds an address is reached there, so that address becomes a local one. */
static bool add_api_addresses(const struct plan *plan, int handle)
{
    for (size_t i = 0; i < plan->request->endpoints.count; i++) {
        struct sockaddr_in address = {.sin_family = AF_INET};
        if (inet_pton(AF_INET, plan->request->endpoints.items[i].host, &address.sin_addr) != 1 ||
            ntohl(address.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET)
            continue;
        struct ifreq alias = {0};
        snprintf(alias.ifr_name, sizeof alias.ifr_name, "lo:%u", (unsigned)i);
        memcpy(&alias.ifr_addr, &address, sizeof address);
        if (ioctl(handle, SIOCSIFADDR, &alias) != 0)
            return false;
        address.sin_addr.s_addr = INADDR_BROADCAST;
        memcpy(&alias.ifr_netmask, &address, sizeof address);
        ioctl(handle, SIOCSIFNETMASK, &alias); /* fails for an address that two APIs share */
    }
    return true;
}

static bool raise_loopback(const struct plan *plan)
{
    AUTO_CLOSE int handle = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK};
    return handle >= 0 && ioctl(handle, SIOCSIFFLAGS, &loopback) == 0 &&
           add_api_addresses(plan, handle);
}

static bool add(struct descriptors *sockets, int descriptor)
{
    sockets->items[sockets->count++] = descriptor;
    return descriptor >= 0;
}

/* Every address of this namespace is the sandbox's own. */
static bool add_bound(struct descriptors *sockets, int type, uint16_t port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    int bound = socket(AF_INET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return add(sockets, bound) && bind(bound, (struct sockaddr *)&address, sizeof address) == 0 &&
           (type == SOCK_DGRAM || listen(bound, SOMAXCONN) == 0);
}

static int reserve_slot(const struct descriptors *sockets)
{
    return fcntl(sockets->items[SLOT_DNS], F_DUPFD_CLOEXEC, 0);
}

/* A kernel without socket diagnostics leaves the runner something that answers no question. */
static int open_socket_table(void)
{
    int table = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
    return table >= 0 ? table : socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

bool listeners_open(const struct plan *plan, struct descriptors *sockets, struct error *error)
{
    if (sethostname(SANDBOX_NAME, strlen(SANDBOX_NAME)) != 0 || setdomainname("", 0) != 0 ||
        !raise_loopback(plan))
        return error_errno(error, "cannot set up the sandbox's network");

    bool opened = add_bound(sockets, SOCK_STREAM, SANDBOX_DATABASE_PORT) &&
                  add_bound(sockets, SOCK_DGRAM, SANDBOX_DNS_PORT) &&
                  add(sockets, open_socket_table()) && add(sockets, reserve_slot(sockets));
    for (size_t i = 0; opened && i < plan->api_ports.count; i++)
        opened = add_bound(sockets, SOCK_STREAM, plan->api_ports.items[i]);
    return opened || error_errno(error, "cannot open the sandbox's listeners");
}
