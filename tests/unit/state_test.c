#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "state/revocations.h"
#include "state/token.h"
#include "tests/unit/scratch_folder.h"

TestSuite(state, .init = scratch_folder_make, .fini = scratch_folder_remove);

static struct error error;

struct token {
    char user[TOKEN_MAX_USER_BYTES + 1];
    char password[TOKEN_PASSWORD_SIZE];
};

static void issue(const struct keyring *keyring, const char **tenants, size_t count,
                  struct token *token)
{
    static const char named[] = "team\0sub\0empty\0\0sub\0ann";
    struct claims claims = {.run = "r",
                            .issued_us = 5,
                            .expires_us = 1LL << 55,
                            .may_write = count == 1,
                            .tenant_count = count,
                            .tenants = tenants,
                            .named = {named, count == 2 ? 0 : sizeof named}};
    AUTO_BUF struct buf user = {0};
    cr_assert(token_issue(keyring, &claims, &user, token->password, &error), "%s", error.message);
    snprintf(token->user, sizeof token->user, "%s", user.data);
}

static bool opens(const struct keyring *keyring, const char *user, const char *password)
{
    char wanted[TOKEN_PASSWORD_SIZE];
    AUTO_FREE struct claims *claims = token_read(keyring, user, wanted, &error);
    return claims && strcmp(wanted, password) == 0;
}

static void write_keys(const char *text)
{
    umask(077);
    scratch_folder_write("keys", text);
}

Test(state, a_token_gives_back_its_claims)
{
    struct keyring *keyring = keyring_open(scratch_folder, &error);
    const char *tenants[] = {"7", "it's \\ \"caf\xC3\xA9\"\n", "x"};
    for (size_t count = 1; count <= COUNT_OF(tenants); count++) {
        static struct token token;
        issue(keyring, tenants, count, &token);
        char password[TOKEN_PASSWORD_SIZE];
        AUTO_FREE struct claims *claims = token_read(keyring, token.user, password, &error);
        cr_assert_not_null(claims, "%s", error.message);
        cr_assert_str_eq(password, token.password);
        cr_assert(claims->issued_us == 5 && claims->expires_us == 1LL << 55);
        cr_assert(claims->may_write == (count == 1) && claims->tenant_count == count);
        cr_assert_str_eq(claims->run, "r");
        cr_assert_str_eq(claims->tenants[count - 1], tenants[count - 1]);
        cr_assert(!claims_text(claims, "Team") && !claims_text(claims, "ann"));
        if (count == 2) {
            cr_assert(!claims->subject && !claims_text(claims, "team"));
        } else {
            cr_assert_str_eq(claims->subject, "ann");
            cr_assert_str_eq(claims_text(claims, "team"), "sub");
            cr_assert_str_eq(claims_text(claims, "empty"), "");
        }
    }
    keyring_close(keyring);
}

Test(state, no_other_user_name_opens_with_a_tokens_password)
{
    struct keyring *keyring = keyring_open(scratch_folder, &error);
    static struct token token;
    issue(keyring, (const char *[]){"71"}, 1, &token);
    cr_assert(opens(keyring, token.user, token.password));
    for (size_t at = 0; token.user[at]; at++) {
        char original = token.user[at];
        for (int byte = 0; byte < 256; byte++) {
            token.user[at] = (char)byte;
            cr_assert(token.user[at] == original || !opens(keyring, token.user, token.password));
        }
        token.user[at] = original;
    }
    keyring_close(keyring);
}

/* The password was computed with Python's hmac module. */
Test(state, reads_version_1_keys_and_tokens)
{
    write_keys("rowfence keys 1\n01020304 "
               "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f 0\n");
    struct keyring *keyring = keyring_open(scratch_folder, &error);
    cr_assert(opens(keyring, "rf1_AQIDBPv_-__7__v_AAAAAAAAAAEAAAAAAAAAAgEANwA",
                    "ih9IgvylpEn45k6DVyYpvXw9eglCxFDEPZ_4xSo_Q8g"),
              "%s", error.message);
    keyring_close(keyring);
}

Test(state, rotation_keeps_old_tokens_only_for_the_overlap)
{
    struct keyring *keyring = keyring_open(scratch_folder, &error);
    static struct token first;
    static struct token second;
    issue(keyring, (const char *[]){"7"}, 1, &first);
    AUTO_FREE struct claims *session = token_read(keyring, first.user, second.password, &error);

    cr_assert(keyring_rotate(scratch_folder, 3600000000, &error) &&
              keyring_refresh(keyring, &error));
    issue(keyring, (const char *[]){"7"}, 1, &second);
    cr_assert(opens(keyring, first.user, first.password) && keyring_honours(keyring, session));

    cr_assert(keyring_rotate(scratch_folder, 0, &error) && keyring_refresh(keyring, &error));
    cr_assert_not(opens(keyring, first.user, first.password) || keyring_honours(keyring, session));
    cr_assert_not(opens(keyring, second.user, second.password));
    keyring_close(keyring);
}

Test(state, a_damaged_or_newer_key_file_is_never_replaced)
{
    static const char *const files[] = {"", "rowfence keys 2\n",
                                        "rowfence keys 1\n01020304 00 0\n"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        write_keys(files[i]);
        cr_assert_null(keyring_open(scratch_folder, &error));
        cr_assert_not_null(strstr(error.message, "damaged"));
        cr_assert_not(keyring_rotate(scratch_folder, 0, &error));
    }
}

static bool bars_after(struct revocations *revocations, enum revocation_kind kind, int64_t since_us)
{
    cr_assert(revocations_record(scratch_folder, "a b\n%", kind, &error), "%s", error.message);
    cr_assert(revocations_refresh(revocations));
    cr_assert_not(revocations_refresh(revocations));
    return revocations_bar(revocations, "a b\n%", since_us);
}

Test(state, revoking_bars_the_past_and_blocking_the_future)
{
    struct revocations *revocations = revocations_open(scratch_folder, &error);
    int64_t later = clock_wall_us() + 3600000000;
    cr_assert(bars_after(revocations, REVOKE_ISSUED, clock_wall_us()));
    cr_assert_not(bars_after(revocations, REVOKE_ISSUED, later));
    cr_assert(bars_after(revocations, REVOKE_BLOCK, later));
    cr_assert(bars_after(revocations, REVOKE_ISSUED, later));
    cr_assert(bars_after(revocations, REVOKE_UNBLOCK, clock_wall_us()));
    cr_assert_not(revocations_bar(revocations, "a b\n%", later));
    cr_assert_not(revocations_bar(revocations, "a", 0));
    revocations_close(revocations);
}

Test(state, damaged_revocations_bar_everyone_until_repaired)
{
    scratch_folder_write("revocations", "rowfence revocations 1\nrevoked 100 7\n");
    struct revocations *revocations = revocations_open(scratch_folder, &error);
    cr_assert(revocations_bar(revocations, "7", 100) && !revocations_bar(revocations, "7", 101));

    scratch_folder_write("revocations", "rowfence revocations 1\nrevoked\n");
    cr_assert(revocations_refresh(revocations) && revocations_bar(revocations, "8", 101));
    cr_assert_null(revocations_open(scratch_folder, &error));

    scratch_folder_write("revocations", "rowfence revocations 1\n");
    cr_assert(revocations_refresh(revocations) && !revocations_bar(revocations, "8", 101));
    revocations_close(revocations);
}
