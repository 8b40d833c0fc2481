#include "runner/network/destination.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/openat2.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <stdalign.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/file.h"
#include "common/words.h"
#include "runner/path.h"

enum {
    TABLE_PART_BYTES = 32 * 1024,
    UNIX_TABLE_MAX_BYTES = 1024 * 1024,
};

static void note_own_port(struct destinations *known, uint16_t port)
{
    known->own_ports[port / 8] |= 1U << port % 8;
}

static bool is_own_port(const struct destinations *known, uint16_t port)
{
    return known->own_ports[port / 8] & 1U << port % 8;
}

void destinations_init(struct destinations *known, const struct plan *plan, int socket_table)
{
    *known = (struct destinations){.plan = plan, .socket_table = socket_table};
    note_own_port(known, 0); /* the C library connects to it to rank its own addresses */
    note_own_port(known, SANDBOX_DATABASE_PORT);
    note_own_port(known, SANDBOX_DNS_PORT);
    for (size_t i = 0; i < plan->api_ports.count; i++)
        note_own_port(known, plan->api_ports.items[i]);
}

static void learn_ports(struct destinations *known, uint8_t family, uint8_t protocol)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } question = {
        {sizeof question, SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
        {family, protocol, .idiag_states = protocol == IPPROTO_TCP ? 1U << TCP_LISTEN : ~0U},
    };
    if (send(known->socket_table, &question, sizeof question, 0) < 0)
        return;
    alignas(struct nlmsghdr) char part[TABLE_PART_BYTES];
    for (ssize_t left; (left = recv(known->socket_table, part, sizeof part, 0)) > 0;) {
        struct nlmsghdr *row = (struct nlmsghdr *)part;
        for (; NLMSG_OK(row, left); row = NLMSG_NEXT(row, left)) {
            const struct inet_diag_msg *entry = NLMSG_DATA(row);
            if (row->nlmsg_type == SOCK_DIAG_BY_FAMILY)
                note_own_port(known, ntohs(entry->id.idiag_sport));
        }
    }
}

/* A local port on which nothing listens inside was meant for a service of the host. */
static bool is_served_inside(struct destinations *known, uint16_t port)
{
    static const uint8_t tables[][2] = {{AF_INET, IPPROTO_TCP},
                                        {AF_INET6, IPPROTO_TCP},
                                        {AF_INET, IPPROTO_UDP},
                                        {AF_INET6, IPPROTO_UDP}};
    for (size_t i = 0; i < COUNT_OF(tables) && !is_own_port(known, port); i++)
        learn_ports(known, tables[i][0], tables[i][1]);
    return is_own_port(known, port);
}

static bool blocked_ipv4(struct destinations *known, struct in_addr address, uint16_t port,
                         struct buf *text)
{
    char host[INET_ADDRSTRLEN];
    inet_ntop(AF_INET, &address, host, sizeof host);
    bool local = address.s_addr == 0 || ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    for (size_t i = 0; i < known->plan->request->endpoints.count; i++)
        local |= strcmp(host, known->plan->request->endpoints.items[i].host) == 0;
    buf_printf(text, "%s:%u", host, port);
    return !local || !is_served_inside(known, port);
}

static bool blocked_ipv6(struct destinations *known, const struct sockaddr_in6 *address,
                         struct buf *text)
{
    const struct in6_addr *bits = &address->sin6_addr;
    uint16_t port = ntohs(address->sin6_port);
    if (IN6_IS_ADDR_V4MAPPED(bits))
        return blocked_ipv4(known, (struct in_addr){bits->s6_addr32[3]}, port, text);
    char host[INET6_ADDRSTRLEN];
    buf_printf(text, "[%s]:%u", inet_ntop(AF_INET6, bits, host, sizeof host), port);
    bool local = IN6_IS_ADDR_LOOPBACK(bits) || IN6_IS_ADDR_UNSPECIFIED(bits);
    return !local || !is_served_inside(known, port);
}

static bool lacks_path(pid_t caller, const char *path)
{
    AUTO_FREE char *root_path = xasprintf("/proc/%d/root", caller);
    AUTO_CLOSE int root = open(root_path, O_PATH | O_CLOEXEC);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    AUTO_CLOSE int found = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    return found < 0 && (errno == ENOENT || errno == EACCES);
}

static bool lacks_abstract_name(pid_t caller, const char *name)
{
    struct error ignored;
    AUTO_BUF struct buf table = {0};
    AUTO_FREE char *path = xasprintf("/proc/%d/net/unix", caller);
    AUTO_FREE char *row_end = xasprintf(" %s\n", name);
    return file_read(path, UNIX_TABLE_MAX_BYTES, &table, &ignored) &&
           !strstr(buf_text(&table), row_end);
}

/* Libraries try these unasked, and carry on without them. They are as absent as any other. */
static bool is_routine_socket(const char *path)
{
    static const char sockets[] =
        "/run/nscd/socket /run/uuidd/request /dev/log /run/systemd/journal/socket "
        "/run/systemd/journal/stdout /run/dbus/system_bus_socket";
    const char *below_var = path_below(path, "/var");
    return words_contain(sockets, below_var ? below_var : path);
}

static bool blocked_unix(pid_t caller, const struct sockaddr_un *address, size_t length,
                         struct buf *text)
{
    const char *path = address->sun_path;
    size_t size = length - offsetof(struct sockaddr_un, sun_path);
    if (path[0] == '\0') {
        for (size_t i = 0; i < size; i++)
            buf_add_byte(text, path[i] ? path[i] : '@');
        return lacks_abstract_name(caller, buf_text(text));
    }
    buf_add(text, path, strnlen(path, size));
    return path[0] == '/' && !is_routine_socket(text->data) && lacks_path(caller, text->data);
}

bool destination_is_blocked(struct destinations *known, pid_t caller,
                            const struct sockaddr_storage *address, size_t length, struct buf *text)
{
    const struct sockaddr_in *ipv4 = (const struct sockaddr_in *)address;
    switch (address->ss_family) {
    case AF_INET:
        return blocked_ipv4(known, ipv4->sin_addr, ntohs(ipv4->sin_port), text);
    case AF_INET6:
        return blocked_ipv6(known, (const struct sockaddr_in6 *)address, text);
    case AF_UNIX:
        return length > sizeof(sa_family_t) && length <= sizeof(struct sockaddr_un) &&
               blocked_unix(caller, (const struct sockaddr_un *)address, length, text);
    default:
        return false;
    }
}
