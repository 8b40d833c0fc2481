#include "runner/network/watch.h"

#include <linux/seccomp.h>
#include <string.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "runner/network/dns.h"

enum {
    DNS_QUERY_MAX_BYTES = 1500
};

/* Repeats are only counted, and so is everything past the bound. */
static void record(struct watch *watch, const char *kind, const char *target)
{
    struct run_result *result = watch->result;
    result->blocked_attempts++;
    for (size_t i = 0; i < result->blocked_count; i++) {
        struct blocked_target *known = &result->blocked[i];
        if (strcmp(known->kind, kind) == 0 && strcmp(known->target, target) == 0) {
            known->attempts++;
            return;
        }
    }
    if (result->blocked_count == BLOCKED_MAX_LISTED)
        return;
    struct blocked_target *entry = &result->blocked[result->blocked_count++];
    *entry = (struct blocked_target){kind, xstrdup(target), 1};
    const struct run_request *request = watch->destinations.plan->request;
    struct audit_field fields[] = {AUDIT_TEXT("run", result->run),
                                   AUDIT_TEXT("sub", request->subject), AUDIT_TEXT("kind", kind),
                                   AUDIT_TEXT(result_target_key(entry), target)};
    audit_event(watch->audit, request->tenant, "blocked", fields, COUNT_OF(fields));
}

static bool peek(const struct seccomp_notif *call, uint64_t address, void *out, size_t length)
{
    struct iovec here = {out, length};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process */
    struct iovec there = {(void *)(uintptr_t)address, length};
    return process_vm_readv((pid_t)call->pid, &here, 1, &there, 1, 0) == (ssize_t)length;
}

/* Returns whether the address was out of reach. */
static bool inspect_address(struct watch *watch, const struct seccomp_notif *call, uint64_t pointer,
                            socklen_t length)
{
    struct sockaddr_storage address = {0};
    AUTO_BUF struct buf text = {0};
    if (!pointer || length > sizeof address || !peek(call, pointer, &address, length) ||
        !destination_is_blocked(&watch->destinations, (pid_t)call->pid, &address, length, &text))
        return false;
    record(watch, call->data.nr == SYS_connect ? "connect" : "send", buf_text(&text));
    return true;
}

/* As the kernel does, stops at the first message that cannot be sent. */
static void inspect_messages(struct watch *watch, const struct seccomp_notif *call, unsigned count)
{
    for (unsigned i = 0; i < count && i < UIO_MAXIOV; i++) {
        struct msghdr message;
        uint64_t place = call->data.args[1] + i * sizeof(struct mmsghdr);
        if (!peek(call, place, &message, sizeof message) ||
            inspect_address(watch, call, (uintptr_t)message.msg_name, message.msg_namelen))
            return;
    }
}

void watch_system_call(struct watch *watch, int notifications)
{
    struct seccomp_notif call = {0};
    if (ioctl(notifications, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
        return; /* the caller has been interrupted or killed since */

    const __u64 *arguments = call.data.args;
    if (call.data.nr == SYS_connect)
        inspect_address(watch, &call, arguments[1], (socklen_t)arguments[2]);
    else if (call.data.nr == SYS_sendto)
        inspect_address(watch, &call, arguments[4], (socklen_t)arguments[5]);
    else
        inspect_messages(watch, &call, call.data.nr == SYS_sendmmsg ? (unsigned)arguments[2] : 1);

    struct seccomp_notif_resp answer = {.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ioctl(notifications, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

/* Only what the sandbox's /etc/hosts already tells it. No query is ever passed on. */
static bool is_own_name(const struct run_request *request, const char *name)
{
    bool own = strcasecmp(name, "localhost") == 0 || strcasecmp(name, SANDBOX_NAME) == 0;
    for (size_t i = 0; i < request->endpoints.count; i++)
        own |= strcasecmp(name, request->endpoints.items[i].host) == 0;
    return own;
}

bool watch_dns(struct watch *watch, int resolver)
{
    char bytes[DNS_QUERY_MAX_BYTES];
    struct sockaddr_storage asker;
    socklen_t asker_length = sizeof asker;
    ssize_t length =
        recvfrom(resolver, bytes, sizeof bytes, 0, (struct sockaddr *)&asker, &asker_length);
    if (length < 0)
        return false;

    AUTO_BUF struct buf name = {0};
    struct dns_query query;
    if (!dns_read(bytes, (size_t)length, &query, &name)) {
        record(watch, "dns", "(malformed query)");
        return true;
    }
    bool exists = is_own_name(watch->destinations.plan->request, buf_text(&name));
    if (!exists)
        record(watch, "dns", buf_text(&name));
    AUTO_BUF struct buf reply = {0};
    dns_add_reply(&reply, &query, exists);
    sendto(resolver, reply.data, reply.length, 0, (struct sockaddr *)&asker, asker_length);
    return true;
}
