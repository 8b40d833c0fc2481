#include "runner/obstacle.h"

#include <fcntl.h>
#include <unistd.h>

#include "runner/kernel.h"

static const struct obstacle obstacles[] = {
    [STAGE_REQUEST] = {"sandbox-setup", "the sandbox needs Linux 5.14 or later"},
    [STAGE_CGROUP] =
        {"sandbox-cgroup",
         "give rowfence a cgroup of its own: start it with `systemd-run --user --scope -p "
         "Delegate=yes` (as root, without --user), or name one that it may write in "
         "sandbox.cgroup. To run without these limits, pass --allow-weak-limits or set "
         "sandbox.allow_weak_limits"},
    [STAGE_NAMESPACES] =
        {"sandbox-namespaces",
         "allow user namespaces: the sysctls user.max_user_namespaces and, on Debian, "
         "kernel.unprivileged_userns_clone must be above 0. Docker needs `--security-opt "
         "seccomp=unconfined --security-opt apparmor=unconfined`"},
    [STAGE_USER] = {"sandbox-user",
                    "set sandbox.host_user to an id that exists in this container, and leave root "
                    "the capabilities CAP_SETUID and CAP_SETGID"},
    [STAGE_PROC] =
        {"sandbox-proc",
         "parts of /proc are masked here, as Docker does by default, and the kernel then "
         "allows no new one; start the container with `--security-opt "
         "systempaths=unconfined` (Kubernetes: `procMount: Unmasked`)"},
    [STAGE_LANDLOCK] = {"sandbox-landlock",
                        "add landlock to the kernel's lsm= boot parameter, or remove "
                        "sandbox.programs"},
    [STAGE_SECCOMP] = {"sandbox-seccomp",
                       "the kernel must have CONFIG_SECCOMP_FILTER, and the container around "
                       "rowfence must not use seccomp notifications itself"},
};

static const struct obstacle apparmor = {
    "sandbox-apparmor",
    "AppArmor restricts user namespaces here, as on Ubuntu 24.04; give the rowfence programs a "
    "profile with `userns,` (see docs/sandbox.md), or run `sysctl "
    "kernel.apparmor_restrict_unprivileged_userns=0`"};

struct obstacle obstacle_at(enum stage stage)
{
    const char *restriction = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";
    if (stage == STAGE_NAMESPACES && geteuid() != 0 &&
        kernel_get_number(AT_FDCWD, restriction, "") == 1)
        return apparmor;
    return obstacles[stage];
}
