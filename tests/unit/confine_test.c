#include <criterion/criterion.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proxy/rewriters/program/confine.h"

enum {
    SUCCEEDED = 40,
    FAILED = 41,
    MEMORY_BYTES = 64 << 20
};

static bool maps(size_t size, int protection)
{
    return mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

static bool allocates(void)
{
    return maps(MEMORY_BYTES / 2, PROT_READ | PROT_WRITE);
}

static bool allocates_too_much(void)
{
    return maps((size_t)MEMORY_BYTES * 2, PROT_READ | PROT_WRITE);
}

static bool makes_code(void)
{
    return maps(4096, PROT_READ | PROT_EXEC);
}

static bool opens_a_file(void)
{
    return open("/dev/null", O_RDONLY) >= 0;
}

static bool makes_a_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM, 0) >= 0;
}

static bool sends_a_signal(void)
{
    return kill(getpid(), 0) == 0;
}

static bool once_confined(bool (*attempt)(void))
{
    pid_t child = fork();
    if (child == 0) {
        struct error error;
        _exit(!confine_process(MEMORY_BYTES, &error) ? 1 : attempt() ? SUCCEEDED : FAILED);
    }
    int status;
    cr_assert_eq(waitpid(child, &status, 0), child);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS)
        return false;
    cr_assert(WIFEXITED(status) && WEXITSTATUS(status) >= SUCCEEDED);
    return WEXITSTATUS(status) == SUCCEEDED;
}

Test(confine, leaves_only_bounded_memory)
{
    cr_assert(once_confined(allocates));
    cr_assert_not(once_confined(makes_code));
    cr_assert_not(once_confined(opens_a_file));
    cr_assert_not(once_confined(makes_a_socket));
    cr_assert_not(once_confined(sends_a_signal));
#ifdef ROWFENCE_SANITIZED
    cr_assert(once_confined(allocates_too_much), "the sanitizer needs its address space");
#else
    cr_assert_not(once_confined(allocates_too_much));
#endif
}
