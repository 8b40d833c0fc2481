/*
 * The system calls that sandboxed code may make. This program runs at build time and writes the
 * filter as C, since compiling it would take as long as all the rest of a sandbox's start.
 *
 * A call that is not listed fails with ENOSYS, on which libraries fall back to older ones. That is
 * meant for clone3 and openat2, whose arguments a filter cannot read; for memfd_create, whose files
 * escape the disk quota and the list of programs; and for whatever later kernels add.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/base.h"

enum {
    CALL_NUMBERS = 1024 /* above any that is listed */
};

static const char allowed[] =
    /* Files */
    "access chdir close close_range copy_file_range dup dup2 dup3 faccessat faccessat2 fadvise64 "
    "fchdir fcntl fdatasync flock fstat fstatfs fsync ftruncate getcwd getdents getdents64 ioctl "
    "link linkat lseek lstat mkdir mkdirat newfstatat pipe pipe2 pread64 preadv preadv2 pwrite64 "
    "pwritev pwritev2 read readahead readlink readlinkat readv rename renameat renameat2 rmdir "
    "sendfile splice stat statfs statx symlink symlinkat sync_file_range tee truncate umask unlink "
    "unlinkat write writev chown fchown fchownat lchown futimesat utime utimensat utimes "
    "getxattr fgetxattr lgetxattr listxattr flistxattr llistxattr "
    /* Waiting */
    "epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 "
    "inotify_add_watch inotify_init inotify_init1 inotify_rm_watch poll ppoll pselect6 select "
    "futex futex_waitv pause restart_syscall "
    /* Memory */
    "brk get_mempolicy madvise membarrier mincore mlock mlock2 mlockall mmap mprotect mremap msync "
    "munlock munlockall munmap pkey_alloc pkey_free pkey_mprotect "
    /* Processes */
    "arch_prctl capget capset execve execveat exit exit_group fork vfork getegid geteuid getgid "
    "getgroups getpgid getpgrp getpid getppid getpriority getresgid getresuid getrlimit getrusage "
    "getsid gettid getuid pidfd_open pidfd_send_signal prctl prlimit64 rseq set_robust_list "
    "set_tid_address setgid setgroups setpgid setpriority setregid setresgid setresuid setreuid "
    "setrlimit setsid setuid wait4 waitid getcpu sched_get_priority_max sched_get_priority_min "
    "sched_getaffinity sched_getattr sched_getparam sched_getscheduler sched_rr_get_interval "
    "sched_setaffinity sched_setparam sched_setscheduler sched_yield ioprio_get "
    /* Signals and time */
    "kill rt_sigaction rt_sigpending rt_sigprocmask rt_sigqueueinfo rt_sigreturn rt_sigsuspend "
    "rt_sigtimedwait rt_tgsigqueueinfo sigaltstack signalfd signalfd4 tgkill tkill alarm "
    "clock_getres clock_gettime clock_nanosleep getitimer gettimeofday nanosleep setitimer time "
    "timer_create timer_delete timer_getoverrun timer_gettime timer_settime timerfd_create "
    "timerfd_gettime timerfd_settime times "
    /* Sockets and shared memory, all within the sandbox's namespaces */
    "accept accept4 bind getpeername getsockname getsockopt listen recvfrom recvmmsg recvmsg "
    "setsockopt shutdown semctl semget semop semtimedop shmat shmctl shmdt shmget "
    /* The rest */
    "getrandom sysinfo uname landlock_add_rule landlock_create_ruleset landlock_restrict_self";

/* The runner looks at their addresses for its record. The empty network is what stops them. */
static const char watched[] = "connect sendmsg sendmmsg";

/* These would fail anyway; EPERM tells the code's author why. */
static const char forbidden[] =
    "bpf chroot init_module io_uring_setup keyctl add_key mount perf_event_open pivot_root "
    "process_vm_readv process_vm_writev ptrace reboot setns umount2 unshare userfaultfd";

/* Programs carry on without these. fallocate would fill a disk faster than it is measured. */
static const char unsupported[] =
    "fallocate setxattr fsetxattr lsetxattr removexattr fremovexattr lremovexattr";

static void check(int result, const char *what)
{
    if (result >= 0)
        return;
    fprintf(stderr, "cannot compile the seccomp filter: %s: %s\n", what, strerror(-result));
    exit(EXIT_FAILURE);
}

/* Negative when this architecture has no such call. */
static int number_of(const char *name)
{
    int number = seccomp_syscall_resolve_name(name);
    check(number == __NR_SCMP_ERROR || number >= CALL_NUMBERS ? -ENOSYS : 0, name);
    return number;
}

static void add_rule(scmp_filter_ctx filter, uint32_t action, const char *name, unsigned count,
                     const struct scmp_arg_cmp *conditions)
{
    int number = number_of(name);
    if (number >= 0)
        check(seccomp_rule_add_array(filter, action, number, count, conditions), name);
}

static void add_all(scmp_filter_ctx filter, uint32_t action, const char *names)
{
    AUTO_FREE char *copy = xstrdup(names);
    char *rest = copy;
    for (const char *name; (name = strsep(&rest, " "));)
        add_rule(filter, action, name, 0, NULL);
}

/* Allows a call unless one of the bits is set in one of its arguments. */
static void allow_without(scmp_filter_ctx filter, const char *name, unsigned argument,
                          uint64_t bits)
{
    add_rule(filter, SCMP_ACT_ALLOW, name, 1, &SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, bits, 0));
    for (uint64_t bit = 1; bit <= bits; bit <<= 1) {
        if (bits & bit)
            add_rule(filter, SCMP_ACT_ERRNO(EPERM), name, 1,
                     &SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, bit, bit));
    }
}

/* An open that creates nothing may have any leftover in the place of its mode. */
static void allow_open(scmp_filter_ctx filter, const char *name, unsigned flags_at)
{
    uint64_t creating = O_CREAT | (O_TMPFILE & ~O_DIRECTORY);
    add_rule(filter, SCMP_ACT_ALLOW, name, 1, &SCMP_CMP(flags_at, SCMP_CMP_MASKED_EQ, creating, 0));
    add_rule(filter, SCMP_ACT_ALLOW, name, 1,
             &SCMP_CMP(flags_at + 1, SCMP_CMP_MASKED_EQ, S_ISUID | S_ISGID, 0));
}

/* A file in a shared folder belongs to that folder's owner, so none may become set-user-id. */
static void add_file_modes(scmp_filter_ctx filter)
{
    static const struct {
        const char *name;
        unsigned mode_at;
    } calls[] = {{"chmod", 1}, {"fchmod", 1}, {"fchmodat", 2},
                 {"creat", 1}, {"mknod", 1},  {"mknodat", 2}};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        allow_without(filter, calls[i].name, calls[i].mode_at, S_ISUID | S_ISGID);
    allow_open(filter, "open", 1);
    allow_open(filter, "openat", 2);
}

/* Other families, such as AF_VSOCK, are not held in by a network namespace. */
static void add_sockets(scmp_filter_ctx filter)
{
    static const int kinds[][2] = {
        {AF_UNIX, 0},
        {AF_INET, 0},
        {AF_INET, IPPROTO_TCP},
        {AF_INET, IPPROTO_UDP},
        {AF_INET6, 0},
        {AF_INET6, IPPROTO_TCP},
        {AF_INET6, IPPROTO_UDP},
        {AF_NETLINK, NETLINK_ROUTE},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct scmp_arg_cmp conditions[] = {SCMP_A0(SCMP_CMP_EQ, (scmp_datum_t)kinds[i][0]),
                                            SCMP_A2(SCMP_CMP_EQ, (scmp_datum_t)kinds[i][1])};
        add_rule(filter, SCMP_ACT_ALLOW, "socket", COUNT_OF(conditions), conditions);
    }
    add_rule(filter, SCMP_ACT_ALLOW, "socketpair", 1, &SCMP_A0(SCMP_CMP_EQ, AF_UNIX));
    add_rule(filter, SCMP_ACT_ALLOW, "sendto", 1, &SCMP_A4(SCMP_CMP_EQ, 0));
    add_rule(filter, SCMP_ACT_NOTIFY, "sendto", 1, &SCMP_A4(SCMP_CMP_NE, 0));
}

static void write_steps(FILE *out, const struct sock_filter *steps, size_t count)
{
    for (const struct sock_filter *step = steps; step < steps + count; step++)
        fprintf(out, "    {%#x, %u, %u, %#x},\n", step->code, step->jt, step->jf, step->k);
}

/* Each range of allowed numbers as its first and the one after its last, in rising order. */
static size_t list_bounds(uint32_t bounds[CALL_NUMBERS + 1])
{
    bool is_allowed[CALL_NUMBERS + 1] = {0};
    AUTO_FREE char *copy = xstrdup(allowed);
    char *rest = copy;
    for (const char *name; (name = strsep(&rest, " "));) {
        int number = number_of(name);
        if (number >= 0)
            is_allowed[number] = true;
    }
    size_t count = 0;
    for (uint32_t number = 0; number <= CALL_NUMBERS; number++) {
        if (is_allowed[number] != (count % 2 == 1))
            bounds[count++] = number;
    }
    return count;
}

/*
 * Goes before libseccomp's program, and falls through to it with any call that it does not decide.
 * libseccomp would test the numbers one by one, and loading takes time in proportion to the length.
 *
 * TIOCSETD would load, and reach, the kernel's line disciplines for modems and radios. The kernel
 * reads only the lower half of a request, so only that is compared.
 */
static void write_allowed(FILE *out)
{
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the lower half has to come first");
    uint32_t bounds[CALL_NUMBERS + 1];
    size_t count = list_bounds(bounds);
    check(count < UINT8_MAX ? 0 : -E2BIG, "the longest jump");
    const struct sock_filter head[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, seccomp_arch_native(), 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TIOCSETD, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
    };
    write_steps(out, head, COUNT_OF(head));

    /* From the top down: a number at or over a range's start is in it, over its end in none. */
    for (size_t i = count; i-- > 0;) {
        uint8_t to_allow = (uint8_t)(i + 1);
        bool is_end = i % 2 == 1;
        const struct sock_filter test =
            BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, bounds[i], to_allow + is_end, 0);
        write_steps(out, &test, 1);
    }
    const struct sock_filter tail[] = {BPF_STMT(BPF_JMP | BPF_JA, 1),
                                       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    write_steps(out, tail, COUNT_OF(tail));
}

static void write_source(scmp_filter_ctx filter, const char *path)
{
    FILE *program = tmpfile();
    FILE *out = fopen(path, "w");
    check(program && out ? 0 : -EIO, path);
    check(seccomp_export_bpf(filter, fileno(program)), "export");
    rewind(program);

    fputs("#include \"runner/inside/filter.h\"\nstatic const struct sock_filter code[] = {\n", out);
    write_allowed(out);
    for (struct sock_filter step; fread(&step, sizeof step, 1, program) == 1;)
        write_steps(out, &step, 1);
    fputs("};\nconst struct sock_fprog sandbox_filter = {sizeof code / sizeof *code,\n"
          "                                          (struct sock_filter *)code};\n",
          out);
    fclose(program);
    check(fclose(out) == 0 ? 0 : -EIO, path);
}

int main(int argc, char **argv)
{
    enum {
        WITH_NOTIFICATIONS = 6, /* the level of the kernel that runs it, not of the one building */
        AS_BINARY_TREE = 2,
    };
    check(argc == 2 ? 0 : -EINVAL, "give the file to write");
    check(seccomp_api_set(WITH_NOTIFICATIONS), "level");
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    check(filter ? 0 : -ENOMEM, "start");
    check(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, AS_BINARY_TREE), "layout");
    check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS), "architecture");

    add_all(filter, SCMP_ACT_NOTIFY, watched);
    add_all(filter, SCMP_ACT_ERRNO(EPERM), forbidden);
    add_all(filter, SCMP_ACT_ERRNO(EOPNOTSUPP), unsupported);
    allow_without(filter, "clone", 0,
                  CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC |
                      CLONE_NEWUTS | CLONE_NEWCGROUP);
    add_file_modes(filter);
    add_sockets(filter);
    write_source(filter, argv[1]);
    seccomp_release(filter);
    return EXIT_SUCCESS;
}
