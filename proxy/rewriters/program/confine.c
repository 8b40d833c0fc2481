#include "proxy/rewriters/program/confine.h"

#include <errno.h>
#include <seccomp.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/file.h"

/* A sanitizer reserves terabytes of addresses, and reads /proc to write its report. */
#ifdef ROWFENCE_SANITIZED
#define SANITIZED true
#else
#define SANITIZED false
#endif

static const int allowed_calls[] = {
    SCMP_SYS(read),         SCMP_SYS(write),
    SCMP_SYS(writev),       SCMP_SYS(brk),
    SCMP_SYS(munmap),       SCMP_SYS(mremap),
    SCMP_SYS(madvise),      SCMP_SYS(futex),
    SCMP_SYS(getpid),       SCMP_SYS(gettid),
    SCMP_SYS(getrandom),    SCMP_SYS(clock_gettime),
    SCMP_SYS(exit),         SCMP_SYS(rt_sigprocmask),
    SCMP_SYS(rt_sigreturn), SCMP_SYS(restart_syscall),
    SCMP_SYS(exit_group),
};

/* The C library tries these (qsort, malloc, stdio), and manages without. */
static const int failing_calls[] = {
    SCMP_SYS(sysinfo), SCMP_SYS(openat), SCMP_SYS(newfstatat), SCMP_SYS(fstat), SCMP_SYS(ioctl),
};

static const int sanitizer_calls[] = {
    SCMP_SYS(open),        SCMP_SYS(close),     SCMP_SYS(readlink),        SCMP_SYS(sigaltstack),
    SCMP_SYS(sched_yield), SCMP_SYS(nanosleep), SCMP_SYS(clock_nanosleep),
};

static bool add_rules(scmp_filter_ctx filter, uint32_t action, const int *calls, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (seccomp_rule_add(filter, action, calls[i], 0) != 0)
            return false;
    return true;
}

static bool allow_unless_executable(scmp_filter_ctx filter, int call)
{
    return seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 1,
                            SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0)) == 0;
}

static bool load_filter(void)
{
    scmp_filter_ctx filter =
        seccomp_init(SANITIZED ? SCMP_ACT_ERRNO(EPERM) : SCMP_ACT_KILL_PROCESS);
    bool ok =
        filter && seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1) == 0 &&
        seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) == 0 &&
        add_rules(filter, SCMP_ACT_ALLOW, allowed_calls, COUNT_OF(allowed_calls)) &&
        (SANITIZED
             ? add_rules(filter, SCMP_ACT_ALLOW, sanitizer_calls, COUNT_OF(sanitizer_calls))
             : add_rules(filter, SCMP_ACT_ERRNO(EPERM), failing_calls, COUNT_OF(failing_calls))) &&
        allow_unless_executable(filter, SCMP_SYS(mmap)) &&
        allow_unless_executable(filter, SCMP_SYS(mprotect)) && seccomp_load(filter) == 0;
    seccomp_release(filter);
    return ok;
}

static bool lower_limit(int resource, rlim_t value)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0)
        return false;
    limit.rlim_cur = limit.rlim_max = value < limit.rlim_cur ? value : limit.rlim_cur;
    return setrlimit(resource, &limit) == 0;
}

static bool limit_memory(size_t more_bytes, struct error *error)
{
    AUTO_BUF struct buf usage = {0};
    if (!file_read("/proc/self/statm", 1024, &usage, error))
        return false;
    rlim_t used = strtoull(buf_text(&usage), NULL, 10) * (rlim_t)getpagesize();
    return lower_limit(RLIMIT_AS, used + more_bytes) || error_errno(error, "cannot limit memory");
}

bool confine_process(size_t memory_bytes, struct error *error)
{
    if (!SANITIZED && !limit_memory(memory_bytes, error))
        return false;
    /* A core dump would hold tenants' statements. */
    if (chdir("/") != 0 || !lower_limit(RLIMIT_CORE, 0) || prctl(PR_SET_DUMPABLE, 0) != 0)
        return error_errno(error, "cannot confine itself");
    return load_filter() ||
           error_set(error, "cannot load a seccomp filter; the kernel must allow it");
}
