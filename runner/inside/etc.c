#include "runner/inside/etc.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "runner/inside/keystore.h"

static bool put_bytes(const char *path, const struct buf *bytes)
{
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return file >= 0 && file_write_all(file, bytes->data, bytes->length);
}

static PRINTF_LIKE(2, 3) bool put(const char *path, const char *format, ...)
{
    AUTO_BUF struct buf text = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&text, format, arguments);
    va_end(arguments);
    return put_bytes(path, &text);
}

/* Each API's name leads to the gateway's listener. */
static bool put_hosts(const struct plan *plan)
{
    AUTO_BUF struct buf apis = {0};
    for (size_t i = 0; i < plan->request->endpoints.count; i++) {
        const char *host = plan->request->endpoints.items[i].host;
        struct in_addr address;
        if (inet_pton(AF_INET, host, &address) != 1)
            buf_printf(&apis, "127.0.0.1 %s\n", host);
    }
    return put("/etc/hosts", "127.0.0.1 localhost " SANDBOX_NAME "\n::1 ip6-localhost\n%s",
               buf_text(&apis));
}

/* The gateway's is the only authority, since the sandbox can reach no other TLS server. */
static bool put_authority(const struct plan *plan, struct error *error)
{
    static const char *const folders[] = {
        "/etc/ssl",      "/etc/ssl/certs",         "/etc/ssl/certs/java",
        "/etc/chromium", "/etc/chromium/policies", "/etc/chromium/policies/managed"};
    if (plan->authority.length == 0)
        return true;
    AUTO_BUF struct buf base64 = {0};
    AUTO_BUF struct buf store = {0};
    if (!keystore_add_base64(&base64, plan->authority.data) ||
        !keystore_write_java(&store, base64.data))
        return error_set(error, "%s is damaged; delete it, and it is written again",
                         plan->request->authority_path);
    bool made = true;
    for (size_t i = 0; made && i < COUNT_OF(folders); i++)
        made = mkdir(folders[i], 0755) == 0;
    return (made && put_bytes(SANDBOX_AUTHORITY, &plan->authority) &&
            put_bytes(SANDBOX_JAVA_AUTHORITY, &store) &&
            put("/etc/chromium/policies/managed/rowfence.json", "{\"CACertificates\": [\"%s\"]}\n",
                base64.data)) ||
           error_errno(error, "cannot put the gateway's certificate in the sandbox");
}

/*
 * Debian's launcher reads this folder, and fails without it. Chromium's own sandbox is made of
 * namespaces, which the filter refuses.
 */
static bool put_chromium_flags(void)
{
    return mkdir("/etc/chromium.d", 0755) == 0 &&
           put("/etc/chromium.d/rowfence", "CHROMIUM_FLAGS=\"$CHROMIUM_FLAGS --no-sandbox\"\n");
}

static bool put_names(const struct plan *plan)
{
    return put("/etc/passwd",
               SANDBOX_NAME ":x:%d:%d::" SANDBOX_HOME ":/bin/sh\n"
                            "nobody:x:65534:65534::/:/bin/false\n",
               SANDBOX_USER_ID, SANDBOX_USER_ID) &&
           put("/etc/group", SANDBOX_NAME ":x:%d:\nnogroup:x:65534:\n", SANDBOX_USER_ID) &&
           put("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n") &&
           put("/etc/resolv.conf", "nameserver 127.0.0.1\noptions attempts:1\n") && put_hosts(plan);
}

bool etc_write(const struct plan *plan, struct error *error)
{
    if (!put_names(plan) || !put_chromium_flags())
        return error_errno(error, "cannot write the sandbox's /etc");
    return put_authority(plan, error);
}
