#include <criterion/criterion.h>
#include <string.h>

#include "runner/host/hierarchy.h"
#include "runner/network/dns.h"
#include "runner/options.h"
#include "runner/path.h"
#include "runner/relay/opening.h"

#define DNS_HEADER "\x12\x34\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00"

Test(dns, answers_that_the_name_does_not_exist)
{
    static const char query[] = DNS_HEADER "\3a.\n\7example\0\0\1\0\1";
    AUTO_BUF struct buf name = {0};
    AUTO_BUF struct buf reply = {0};
    struct dns_query read;
    cr_assert(dns_read(query, sizeof query - 1, &read, &name));
    dns_add_reply(&reply, &read, false);
    cr_assert_str_eq(name.data, "a\\046\\010.example");
    cr_assert_eq(reply.length, sizeof query - 1);
    cr_assert_arr_eq(reply.data, "\x12\x34\x81\x83\x00\x01", 6);

    for (size_t length = 0; length < sizeof query - 1; length++)
        cr_assert_not(dns_read(query, length, &read, &name), "cut at %zu", length);
}

Test(dns, refuses_pointers_and_overlong_names)
{
    AUTO_BUF struct buf name = {0};
    struct dns_query read;
    static const char pointer[300] = DNS_HEADER "\xc0\x0c";
    cr_assert_not(dns_read(pointer, sizeof pointer, &read, &name));

    char overlong[400] = DNS_HEADER;
    memset(overlong + sizeof DNS_HEADER - 1, 1, 300);
    cr_assert_not(dns_read(overlong, sizeof overlong, &read, &name));
}

Test(path, joins_without_leaving_the_root)
{
    static const char *const cases[][3] = {
        {"/a", "b", "/a/b"},
        {"/a", "/b//c/", "/b/c"},
        {"/a", "./b/../c", "/a/c"},
        {"/a", "../../../b", "/b"},
        {"/a/b", "..", "/a"},
        {"/", "..", "/"},
        {"/a", "..b/...", "/a/..b/..."},
    };
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_assert_str_eq(path_join(&arena, cases[i][0], cases[i][1]), cases[i][2]);
    cr_assert_str_eq(path_below("/a/b", "/a"), "/b");
    cr_assert_str_eq(path_below("/a", "/"), "/a");
    cr_assert_null(path_below("/ab", "/a"));
}

static const char *folder_of(struct arena *arena, const struct cgroup_tables *tables,
                             const char *controller, const char *configured)
{
    struct hierarchy hierarchy;
    struct error error;
    bool found = hierarchy_find(arena, tables, controller, configured, &hierarchy, &error);
    return found ? hierarchy.folder : "none";
}

Test(hierarchy, finds_version_2_by_any_spelling)
{
    const struct cgroup_tables tables = {
        "0::/user.slice/a:b.scope\n",
        "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
        "30 22 0:26 / /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw,nsdelegate\n"};
    AUTO_ARENA struct arena arena = {0};
    cr_assert_str_eq(folder_of(&arena, &tables, "cpu", NULL),
                     "/sys/fs/cgroup/user.slice/a:b.scope");
    cr_assert_str_eq(folder_of(&arena, &tables, "cpu", "/runs"), "/sys/fs/cgroup/runs");
    cr_assert_str_eq(folder_of(&arena, &tables, "cpu", "/sys/fs/cgroup/runs"),
                     "/sys/fs/cgroup/runs");
    cr_assert_str_eq(folder_of(&arena, &tables, "cpu", "../b"), "/sys/fs/cgroup/user.slice/b");
}

Test(hierarchy, finds_version_1_inside_a_container)
{
    const struct cgroup_tables tables = {
        "5:cpuset:/\n4:cpu,cpuacct:/docker/1f\n3:memory:/docker/1f\n0::/\n",
        "40 39 0:30 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
        "41 39 0:31 /docker/1f /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"};
    AUTO_ARENA struct arena arena = {0};
    cr_assert_str_eq(folder_of(&arena, &tables, "cpu", NULL), "/sys/fs/cgroup/cpu,cpuacct");
    cr_assert_str_eq(folder_of(&arena, &tables, "cpu", "/elsewhere"), "none");
    cr_assert_str_eq(folder_of(&arena, &tables, "memory", NULL), "none");
}

Test(sandbox_limits, are_read_exactly_or_refused)
{
    struct error error;
    int64_t value = 0;
    cr_assert(limit_read(LIMIT_CPUS, "0.29", &value, &error));
    cr_assert_eq(value, 290);
    cr_assert(limit_read(LIMIT_FILES, "100000000", &value, &error));
    cr_assert_eq(value, 100000000);
    static const char *const bad[] = {"", ".", "0", "-1", "1e3", "1.2.3", "nan", "9999999999999"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_assert_not(limit_read(LIMIT_CPUS, bad[i], &value, &error), "%s", bad[i]);
    cr_assert_not(limit_read(LIMIT_TASKS, "1.5", &value, &error));
}

Test(opening, keeps_the_settings_and_drops_the_identity)
{
    static const char packet[] = "\0\3\0\0user\0postgres\0database\0x\0DateStyle\0ISO, MDY\0"
                                 "application_name\0job\0";
    struct opening opening = opening_read(packet, sizeof packet);
    cr_assert_eq(opening.kind, OPENING_SESSION);
    cr_assert_str_eq(opening.application, "job");
    cr_assert_str_eq(opening.options.data, " -c DateStyle=ISO,\\ MDY");
    buf_free(&opening.options);

    for (size_t length = 0; length < sizeof packet; length++) {
        opening = opening_read(packet, length);
        cr_assert_eq(opening.kind, OPENING_MALFORMED, "cut at %zu", length);
        buf_free(&opening.options);
    }
}
