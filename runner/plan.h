/* Everything that a sandbox is built from. The runner settles it before the sandbox exists. */
#pragma once

#include "runner/request.h"
#include "runner/result.h"

/* How the sandbox looks from inside. */
#define SANDBOX_NAME "sandbox" /* of its user, its group and its host */
#define SANDBOX_HOME "/sandbox"
#define SANDBOX_STORAGE "/storage"
#define SANDBOX_AUTHORITY "/etc/ssl/certs/ca-certificates.crt"
#define SANDBOX_JAVA_AUTHORITY "/etc/ssl/certs/java/cacerts"
#define SANDBOX_PATH "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"

enum {
    SANDBOX_USER_ID = 1000,
    SANDBOX_DATABASE_PORT = 5432,
    SANDBOX_DNS_PORT = 53,
};

enum bind_kind {
    BIND_SYSTEM,  /* read-only */
    BIND_DEVICE,  /* such as /dev/null */
    BIND_READ,    /* read-only, with the access that its owner has */
    BIND_WRITE,   /* writable, likewise */
    BIND_STORAGE, /* writable, and its symbolic links are not followed */
    BIND_LINK,    /* a symbolic link to `source` */
};

/* A part of the host that appears in the sandbox. */
struct bind_mount {
    enum bind_kind kind;
    const char *source;
    const char *target;
    int tree; /* a detached copy of the mount, or -1 until it is opened */
};

struct plan {
    struct arena arena;
    const struct run_request *request;
    uid_t host_user;
    gid_t host_group;
    bool privileged; /* started by root */
    bool weak[LIMIT_COUNT];

    LIST_OF(struct bind_mount) binds;
    LIST_OF(const char *) masks;    /* where a mount would show a secret */
    LIST_OF(const char *) writable; /* the host's folders that sandboxed code can change */
    const char *folder;             /* where the command starts */
    const char *storage;            /* the tenant's lasting folder on the host, or NULL */
    struct buf authority;

    const char *tool_folder;           /* goes before SANDBOX_PATH, or NULL */
    LIST_OF(const char *) arguments;   /* empty for a trial that starts no command */
    LIST_OF(const char *) environment; /* both end in a NULL */
    LIST_OF(uint16_t) api_ports;
};
