#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/handoff.h"
#include "tests/unit/scratch_folder.h"

TestSuite(handoff, .init = scratch_folder_make, .fini = scratch_folder_remove);

static struct error error;

Test(handoff, carries_the_tenant_and_descriptors_through_a_long_path)
{
    AUTO_FREE char *folder = xasprintf("%s/%0150d", scratch_folder, 0);
    AUTO_CLOSE int listener = handoff_listen(folder, HANDOFF_PROXY_SOCKET, &error);
    AUTO_CLOSE int runner = handoff_connect(folder, HANDOFF_PROXY_SOCKET, &error);
    cr_assert(listener >= 0 && runner >= 0, "%s", error.message);
    int ends[2];
    cr_assert_eq(pipe(ends), 0);
    const struct handoff sent = {"it's", "run-1", true, 1LL << 50, {ends[1]}, 1, 6, "sub\0s"};
    cr_assert(handoff_send(runner, &sent, &error));

    AUTO_CLOSE int proxy = accept(listener, NULL, NULL);
    struct handoff got;
    cr_assert(handoff_receive(proxy, &got, &error), "%s", error.message);
    cr_assert_str_eq(got.tenant, "it's");
    cr_assert_str_eq(got.run, "run-1");
    cr_assert_str_eq(claim_list_get(handoff_claims(&got), "sub"), "s");
    cr_assert(got.may_write && got.started_us == 1LL << 50 && got.listener_count == 1);
    char byte;
    cr_assert(write(got.listeners[0], "x", 1) == 1 && read(ends[0], &byte, 1) == 1);

    cr_assert_eq(send(runner, "\1\0", 2, 0), 2);
    cr_assert_not(handoff_receive(proxy, &got, &error));
}

Test(handoff, replaces_a_stale_socket_but_not_a_live_one)
{
    cr_assert_eq(handoff_connect(scratch_folder, HANDOFF_PROXY_SOCKET, &error), -1);
    int first = handoff_listen(scratch_folder, HANDOFF_PROXY_SOCKET, &error);
    cr_assert_geq(first, 0);
    cr_assert_eq(handoff_listen(scratch_folder, HANDOFF_PROXY_SOCKET, &error), -1);
    cr_assert_eq(errno, EADDRINUSE);
    close(first);
    AUTO_CLOSE int second = handoff_listen(scratch_folder, HANDOFF_PROXY_SOCKET, &error);
    cr_assert_geq(second, 0, "%s", error.message);
}
