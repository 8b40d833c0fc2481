/* Everything that a sandbox is built from. The runner settles it before the sandbox exists. */
#pragma once

#include "runner/run.h"

/* How the sandbox looks from inside. */
#define SANDBOX_NAME "sandbox" /* of its user, its group and its host */
#define SANDBOX_HOME "/sandbox"
#define SANDBOX_STORAGE "/storage"
#define SANDBOX_AUTHORITY "/etc/ssl/certs/ca-certificates.crt"
#define SANDBOX_PATH "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"

enum {
    SANDBOX_USER_ID = 1000,
    SANDBOX_DATABASE_PORT = 5432,
    SANDBOX_DNS_PORT = 53,
};

enum graft_kind {
    GRAFT_SYSTEM,  /* read-only */
    GRAFT_DEVICE,  /* such as /dev/null */
    GRAFT_READ,    /* read-only, with the access that its owner has */
    GRAFT_WRITE,   /* writable, likewise */
    GRAFT_STORAGE, /* writable, and its symbolic links are not followed */
    GRAFT_LINK,    /* a symbolic link to `source` */
};

/* A part of the host that appears in the sandbox. */
struct graft {
    enum graft_kind kind;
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

    LIST_OF(struct graft) grafts;
    LIST_OF(const char *) masks; /* where a graft would show a secret */
    const char *folder;          /* where the command starts */
    const char *storage;         /* the tenant's lasting folder on the host, or NULL */
    struct buf authority;

    const char *tool_folder;           /* goes before SANDBOX_PATH, or NULL */
    LIST_OF(const char *) arguments;   /* empty for a trial that starts no command */
    LIST_OF(const char *) environment; /* both end in a NULL */
    LIST_OF(uint16_t) api_ports;
};

/* A plan that shows the system alone. */
void plan_init(struct plan *plan, const struct run_request *request);
/* Adds all that the request asks for. */
MUST_CHECK bool plan_complete(struct plan *plan, const char *run, struct error *error);
void plan_free(struct plan *plan);
