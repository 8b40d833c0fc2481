#include "runner/inside/etc.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"

static PRINTF_LIKE(2, 3) bool put(const char *path, const char *format, ...)
{
    AUTO_BUF struct buf text = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&text, format, arguments);
    va_end(arguments);
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return file >= 0 && file_write_all(file, text.data, text.length);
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
static bool put_authority(const struct plan *plan)
{
    return plan->authority.length == 0 ||
           (mkdir("/etc/ssl", 0755) == 0 && mkdir("/etc/ssl/certs", 0755) == 0 &&
            put(SANDBOX_AUTHORITY, "%s", plan->authority.data));
}

bool etc_write(const struct plan *plan)
{
    return put("/etc/passwd",
               SANDBOX_NAME ":x:%d:%d::" SANDBOX_HOME ":/bin/sh\n"
                            "nobody:x:65534:65534::/:/bin/false\n",
               SANDBOX_USER_ID, SANDBOX_USER_ID) &&
           put("/etc/group", SANDBOX_NAME ":x:%d:\nnogroup:x:65534:\n", SANDBOX_USER_ID) &&
           put("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n") &&
           put("/etc/resolv.conf", "nameserver 127.0.0.1\noptions attempts:1\n") &&
           put_hosts(plan) && put_authority(plan) &&
           symlink("../usr/lib/os-release", "/etc/os-release") == 0;
}
