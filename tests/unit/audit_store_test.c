/* The writer, against real files. tests/integration/test_log.py covers tampering. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <glob.h>
#include <openssl/hmac.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "audit/audit.h"
#include "audit/monitor.h"
#include "audit/monitor/retention.h"
#include "audit/read/reader.h"
#include "audit/read/verify.h"
#include "audit/timestamp.h"
#include "common/clock.h"
#include "tests/unit/scratch_folder.h"

static struct audit_options options;
static struct error error;

TestSuite(audit_store, .init = scratch_folder_make, .fini = scratch_folder_remove, .timeout = 120);

static struct audit *open_log(void)
{
    struct error failure;
    struct audit *audit = audit_open(scratch_folder, &options, "proxy", &failure);
    if (!audit)
        abort();
    return audit;
}

static bool write_statement(struct audit *audit, const char *tenant)
{
    const char sql[] = "SELECT id FROM orders WHERE id = 1";
    audit_statement(audit, &(struct audit_statement){.tenants = &tenant,
                                                     .tenant_count = 1,
                                                     .sql = sql,
                                                     .sql_length = sizeof sql - 1,
                                                     .verdict = AUDIT_OK});
    struct error ignored;
    return audit_flush(audit, &ignored);
}

static void write_statements(const char *tenant, int count)
{
    struct audit *audit = open_log();
    while (count--) {
        if (!write_statement(audit, tenant))
            abort();
    }
    audit_close(audit);
}

static size_t count_files(const char *pattern)
{
    AUTO_FREE char *path =
        pattern[0] == '/' ? xstrdup(pattern) : xasprintf("%s/%s", scratch_folder, pattern);
    glob_t found = {0};
    size_t count = glob(path, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static void ignore_torn(const char *chain, int64_t file, int64_t line, void *context)
{
    (void)chain, (void)file, (void)line, (void)context;
}

/* Adds up every chain, and keeps any fault. */
static struct verification verify_log(void)
{
    struct log_root root;
    AUTO_ARENA struct arena arena = {0};
    path_list chains = {0};
    cr_assert(log_root_open(&root, scratch_folder, &error));
    cr_assert(layout_list_all_chains(root.state, &arena, &chains));
    struct verification all = {0};
    for (size_t i = 0; i < chains.count; i++) {
        struct verification one = verify_chain(
            &(struct verifier){root.state, &root.key, ignore_torn, NULL}, chains.items[i], NULL);
        all.records += one.records;
        all.torn_lines += one.torn_lines;
        all.fault = one.fault ? one.fault : all.fault;
    }
    log_root_close(&root);
    return all;
}

static void expect_intact(int64_t records)
{
    struct verification all = verify_log();
    cr_expect_eq(all.fault, FAULT_NONE, "%s", fault_names[all.fault]);
    cr_expect_eq(all.records, records, "%lld records", (long long)all.records);
}

static char *first_chain(void)
{
    AUTO_CLOSE int state = open(scratch_folder, O_RDONLY | O_CLOEXEC);
    AUTO_ARENA struct arena arena = {0};
    path_list chains = {0};
    cr_assert(layout_list_folders(state, LAYOUT_TENANTS "/7", &arena, &chains) && chains.count);
    return xstrdup(chains.items[0]);
}

static char *file_of_first_chain(int number)
{
    AUTO_FREE char *chain = first_chain();
    return xasprintf("%s/%s/%06d.jsonl", scratch_folder, chain, number);
}

Test(audit_store, the_hash_is_openssls_hmac)
{
    const unsigned char secret[SHA256_DIGEST_SIZE] = "a key of thirty-two bytes or so";
    const char message[] = "0123456789abcdef0123456789abcdef{\"v\":1,\"seq\":1";
    unsigned char mac[SHA256_DIGEST_SIZE];
    HMAC(EVP_sha256(), secret, sizeof secret, (const unsigned char *)message, strlen(message), mac,
         NULL);
    AUTO_BUF struct buf expected = {0};
    for (size_t i = 0; i < SEAL_LENGTH / 2; i++)
        buf_printf(&expected, "%02x", mac[i]);

    AUTO_SEAL_KEY struct seal_key key = {0};
    struct seal previous;
    seal_key_prepare(&key, secret);
    memcpy(previous.hex, message, SEAL_LENGTH);
    struct seal seal =
        seal_compute(&key, &previous, message + SEAL_LENGTH, strlen(message) - SEAL_LENGTH);
    cr_expect_arr_eq(seal.hex, expected.data, SEAL_LENGTH);
}

Test(audit_store, short_lived_writers_continue_one_file)
{
    for (int i = 0; i < 200; i++)
        write_statements("7", 1);
    cr_expect_eq(count_files("audit/tenants/7/*/*"), 1);
    expect_intact(200);
}

static void *write_in_turns(void *unused)
{
    for (int i = 0; i < 40; i++)
        write_statements("7", 5);
    return unused;
}

static void read_no_gauges(struct monitor_gauges *gauges, void *context)
{
    (void)gauges, (void)context;
}

Test(audit_store, threads_and_processes_write_for_one_tenant_while_files_rotate)
{
    options.rotate_bytes = 4096;
    pid_t children[3];
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        children[i] = fork();
        if (children[i] == 0)
            _exit(write_in_turns(NULL) != NULL);
    }
    struct monitor *monitor =
        monitor_start(scratch_folder, &options, read_no_gauges, NULL, NULL, &error);
    cr_assert_not_null(monitor, "%s", error.message);
    pthread_t threads[12];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_create(&threads[i], NULL, write_in_turns, NULL);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        monitor_configure(monitor, &options);
        cr_expect_eq(verify_log().fault, FAULT_NONE, "while it is being written");
        pthread_join(threads[i], NULL);
    }
    for (size_t i = 0; i < COUNT_OF(children); i++)
        waitpid(children[i], NULL, 0);
    monitor_stop(monitor);
    expect_intact(15 * 40 * 5);
    cr_expect_gt(count_files("audit/tenants/7/*/*"), 100);
}

Test(audit_store, ten_thousand_tenants_need_few_descriptors)
{
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, 256}), 0);
    size_t before = count_files("/proc/self/fd/*");
    struct audit *audit = open_log();
    for (int i = 0; i < 20000; i++) {
        AUTO_FREE char *tenant = xasprintf("%d", i % 10000);
        if (!write_statement(audit, tenant))
            cr_assert_fail("tenant %s", tenant);
    }
    cr_expect_lt(count_files("/proc/self/fd/*"), before + 10);
    audit_close(audit);

    AUTO_CLOSE int state = open(scratch_folder, O_RDONLY | O_CLOEXEC);
    struct reader *reader = reader_new(
        &(struct reader_options){.state = state, .filter = &(struct filter){.since_us = 0}});
    cr_assert(reader_refresh(reader, &error));
    int in_order = 0;
    int64_t last_us = 0;
    for (const struct record *record; (record = reader_next(reader)); last_us = record->time_us)
        in_order += record->time_us >= last_us;
    reader_free(reader);
    cr_expect_eq(in_order, 20000);
}

Test(audit_store, a_writer_that_lost_its_turn_picks_up_where_another_left_off)
{
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){63, 63}), 0); /* one open file each */
    struct audit *audit = open_log();
    for (int i = 0; i < 3; i++) {
        cr_assert(write_statement(audit, "7") && write_statement(audit, "8"));
        write_statements("7", 1);
    }
    audit_close(audit);
    cr_expect_eq(count_files("audit/tenants/7/*/*"), 1);
    expect_intact(9);
}

Test(audit_store, no_tenant_escapes_the_folder_or_shares_one)
{
    char long_one[256] = "";
    char long_two[256] = "";
    memset(long_one, '/', 255);
    memset(long_two, '/', 254);
    const char *const tenants[] = {"..",   ".",   "../../x", "/etc/x", "a/b",   "a%2Fb",
                                   "a\nb", "-rf", "é",       long_one, long_two};
    for (size_t i = 0; i < COUNT_OF(tenants); i++)
        write_statements(tenants[i], 1);
    cr_expect_eq(count_files("audit/tenants/*/*/000001.jsonl"), COUNT_OF(tenants));
    cr_expect_eq(count_files("*"), 2);
    cr_expect_eq(count_files("audit/*"), 1);
}

Test(audit_store, a_new_day_starts_a_new_file)
{
    write_statements("7", 2);
    AUTO_FREE char *file = file_of_first_chain(1);
    const struct timespec yesterday = {.tv_sec = (clock_wall_us() - DAY_US) / SECOND_US};
    cr_assert_eq(utimensat(AT_FDCWD, file, (struct timespec[]){yesterday, yesterday}, 0), 0);
    write_statements("7", 2);
    cr_expect_eq(count_files("audit/tenants/7/*/*"), 2);
    expect_intact(4);
}

static void limit_file_size(rlim_t bytes)
{
    signal(SIGXFSZ, SIG_IGN);
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, RLIM_INFINITY}), 0);
}

Test(audit_store, a_write_that_stops_halfway_is_finished_later)
{
    struct audit *audit = open_log();
    limit_file_size(1000);
    int written = 0;
    while (write_statement(audit, "7"))
        written++;
    bool other_written = write_statement(audit, "8");
    limit_file_size(RLIM_INFINITY);
    cr_expect_not(other_written);
    cr_expect(audit_flush(audit, &error));
    audit_close(audit);
    expect_intact(written + 2);
    cr_expect_eq(verify_log().torn_lines, 0);
}

Test(audit_store, memory_is_bounded_while_the_log_fails_and_the_loss_is_recorded)
{
    struct audit *audit = open_log();
    limit_file_size(0);
    for (int i = 0; i < 40000; i++)
        write_statement(audit, "7");
    limit_file_size(RLIM_INFINITY);
    audit_close(audit);
    cr_expect_eq(count_files("audit/system/*/*"), 1);
    struct verification all = verify_log();
    cr_expect(!all.fault && all.records > 10000 && all.records < 40000);
}

Test(audit_store, a_flood_of_failed_logins_cannot_fill_the_disk)
{
    struct audit *audit = open_log();
    for (int i = 0; i < 5000; i++)
        audit_event(audit, NULL, "login", &AUDIT_TEXT("verdict", "refused"), 1);
    audit_close(audit);
    int64_t records = verify_log().records;
    cr_expect(records > 300 && records <= 602); /* the minute may turn meanwhile */
}

Test(audit_store, the_chain_goes_on_after_a_torn_line)
{
    write_statements("7", 3);
    AUTO_FREE char *file = file_of_first_chain(1);
    struct stat status;
    cr_assert(stat(file, &status) == 0 && truncate(file, status.st_size - 1) == 0);
    write_statements("7", 3);
    expect_intact(5);
    cr_expect_eq(verify_log().torn_lines, 1);
}

Test(audit_store, a_file_deleted_under_a_writer_is_replaced_and_missed)
{
    struct audit *audit = open_log();
    cr_assert(write_statement(audit, "7"));
    AUTO_FREE char *file = file_of_first_chain(1);
    cr_assert_eq(unlink(file), 0);
    while (!count_files("audit/tenants/7/*/*") && write_statement(audit, "7"))
        usleep(50 * 1000);
    audit_close(audit);
    cr_expect_eq(verify_log().fault, FAULT_REMOVED);
}

static bool expire(int64_t before_us)
{
    struct log_root root;
    cr_assert(log_root_open(&root, scratch_folder, &error));
    AUTO_FREE char *chain = first_chain();
    bool ok = true;
    for (bool expired = true; ok && expired;)
        ok = retention_expire_oldest(&root, chain, before_us, &expired, &error);
    log_root_close(&root);
    return ok;
}

Test(audit_store, retention_takes_old_files_and_leaves_a_chain_that_verifies)
{
    options.rotate_bytes = 1; /* a file for each record */
    write_statements("7", 3);
    usleep(10);
    int64_t between_us = clock_wall_us();
    write_statements("7", 2);
    cr_assert(expire(between_us));
    cr_expect_eq(count_files("audit/tenants/7/*/*"), 3);
    expect_intact(2);

    cr_assert(expire(INT64_MAX));
    cr_expect_eq(count_files("audit/tenants/7/*/*.jsonl"), 0);
    write_statements("7", 2);
    expect_intact(2);

    AUTO_FREE char *oldest = file_of_first_chain(6);
    cr_assert_eq(unlink(oldest), 0);
    cr_expect_eq(verify_log().fault, FAULT_REMOVED);
}

Test(audit_store, retention_spares_a_file_in_use_and_one_that_was_backdated)
{
    struct audit *audit = open_log();
    int64_t today = clock_wall_us() / DAY_US;
    cr_assert(write_statement(audit, "7") && expire(INT64_MAX));
    audit_close(audit);
    if (clock_wall_us() / DAY_US != today)
        cr_skip_test("the day turned, so the writer would have left the file anyway");
    expect_intact(1);

    AUTO_FREE char *path = file_of_first_chain(1);
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CLOEXEC);
    cr_assert_eq(pwrite(file, "1999", 4, strlen("{\"v\":1,\"time\":\"")), 4);
    cr_expect_not(expire(clock_wall_us() - DAY_US));
    cr_expect_eq(count_files("audit/tenants/7/*/*.jsonl"), 1);
}

Test(audit_store, what_root_writes_belongs_to_the_owner_of_the_folder)
{
    const uid_t nobody = 65534;
    if (geteuid() != 0 || chown(scratch_folder, nobody, nobody) != 0)
        cr_skip_test("needs root");
    write_statements("7", 1);
    pid_t child = fork();
    if (child == 0) {
        if (setgid(nobody) == 0 && setuid(nobody) == 0)
            write_statements("7", 1);
        _exit(0);
    }
    waitpid(child, NULL, 0);
    expect_intact(2);
}
