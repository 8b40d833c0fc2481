/* The proxy's state machines alone: no socket, no parser and no server. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "proxy/session/driver/session.h"
#include "proxy/wire/login.h"

#define BYTES(literal) cursor_over(literal, sizeof(literal) - 1)

struct rig {
    struct stream client, server;
    struct backend backend;
    struct session_group group;
    struct catalog catalog;
    struct ruleset ruleset;
    atomic_size_t memory;
    struct session *session;
    bool lent;
    bool log_is_full;
    struct rules rules;
    size_t records;
    size_t checks;
};

static const struct rules *rules(void *rig)
{
    return &((struct rig *)rig)->rules;
}

/* A text's first letter says what it is. Each is sent as it came. */
static struct template *plan(void *rig, const struct rewrite_request *request)
{
    (void)rig;
    static const struct {
        char letter;
        uint32_t kind, flags;
    } kinds[] = {
        {'q', STATEMENT_QUERY, STATEMENT_UNIQUE_LOOKUP},
        {'w', STATEMENT_QUERY, STATEMENT_WRITES | STATEMENT_WRITES_IN_WITH},
        {'n', STATEMENT_QUERY, STATEMENT_NEEDS_CURRENT_CODE},
        {'h', STATEMENT_QUERY, STATEMENT_SHUFFLES},
        {'c', STATEMENT_COPY_FROM, STATEMENT_WRITES},
        {'p', STATEMENT_PREPARE, 0},
        {'e', STATEMENT_EXECUTE, 0},
        {'d', STATEMENT_DEALLOCATE, 0},
        {'a', STATEMENT_DISCARD_ALL, 0},
        {'s', STATEMENT_SET, STATEMENT_CHANGES_SETTINGS},
    };
    uint32_t length = (uint32_t)request->length;
    struct piece piece = {PIECE_SOURCE, 0, length};
    for (size_t i = 0; length && i < COUNT_OF(kinds); i++) {
        struct template_statement statement = {.kind = kinds[i].kind,
                                               .flags = kinds[i].flags,
                                               .source_end = length,
                                               .name = "n",
                                               .value = "",
                                               .tables = "",
                                               .step_count = 1,
                                               .steps = {{STEP_MAIN, 0, 1}},
                                               .confirmed = {{.key = CONFIRMED_EVERYWHERE}}};
        if (request->sql[0] == kinds[i].letter)
            return template_copy(&(struct template){&statement, 1, &piece, 1, .added = ""});
    }
    struct refusal refusal;
    refusal_set(&refusal, SQLSTATE_NOT_ALLOWED, "test", "refused");
    return template_of_refusal(&refusal);
}

static struct backend *acquire(void *context)
{
    struct rig *rig = context;
    cr_assert_not(rig->lent);
    rig->lent = true;
    return &rig->backend;
}

static void release(void *context)
{
    struct rig *rig = context;
    cr_assert(rig->lent && !session_is_running(rig->session));
    rig->lent = false;
}

static void ignore(void *rig)
{
    (void)rig;
}

static void record(void *rig, struct audit_statement *statement)
{
    cr_assert_not_null(statement->sql);
    ((struct rig *)rig)->records++;
}

static void record_end(void *rig, const struct refusal *reason)
{
    (void)rig;
    cr_assert_str_not_empty(reason->message);
}

static bool within_log_budget(void *rig)
{
    (void)rig;
    return true;
}

static bool flush_log(void *rig)
{
    return !((struct rig *)rig)->log_is_full;
}

static void check_schema(void *rig)
{
    ((struct rig *)rig)->checks++;
}

static int64_t charge(void *rig, size_t bytes)
{
    (void)rig, (void)bytes;
    return 0;
}

static void feed(struct rig *rig, struct stream *stream, struct cursor bytes)
{
    buf_add(&stream->in, bytes.next, bytes.left);
    session_advance(rig->session);
}

/* Returns the types of the messages in a stream's output, and empties it. */
static const char *take_types(struct stream *stream)
{
    static char types[256];
    size_t count = 0;
    struct cursor bytes = cursor_over(buf_text(&stream->out), stream->out.length);
    struct message message;
    while (count < sizeof types - 1 && wire_frame(bytes, &message) == FRAME_WHOLE) {
        types[count++] = message.type;
        cursor_bytes(&bytes, WIRE_HEADER_BYTES + message.length);
    }
    types[count] = '\0';
    buf_truncate(&stream->out, 0);
    return types;
}

static struct rig *rig_new(struct limits limits)
{
    static const struct session_host host = {rules,
                                             plan,
                                             acquire,
                                             release,
                                             ignore,
                                             ignore,
                                             NULL,
                                             record,
                                             record_end,
                                             flush_log,
                                             check_schema,
                                             ignore,
                                             within_log_budget,
                                             charge,
                                             ignore};
    static const char *tenants[] = {"7"};
    static const struct claims claims = {.may_write = true, .tenant_count = 1, .tenants = tenants};
    struct rig *rig = xcalloc(1, sizeof *rig);
    rig->group.host = &host;
    rig->group.pool = (struct pool_options){.prepared_statements = 2, .prepare_repeated = true};
    rig->group.log_parameters = true;
    rig->ruleset = (struct ruleset){.catalog = &rig->catalog, .search_path = "public"};
    rig->rules = (struct rules){.ruleset = &rig->ruleset,
                                .current_until_us = INT64_MAX,
                                .code_current_until_us = INT64_MAX};
    rig->backend.stream = &rig->server;
    backend_set_parameter(&rig->backend, "client_encoding", "UTF8");
    backend_set_parameter(&rig->backend, "standard_conforming_strings", "on");

    struct refusal refusal;
    rig->session = session_new(&(struct session_start){&rig->group, rig, &rig->client, &claims,
                                                       limits, &(struct buf){0}, 1, &rig->memory},
                               &refusal);
    session_advance(rig->session);
    feed(rig, &rig->server, BYTES("Z\0\0\0\5IZ\0\0\0\5I"));
    cr_assert_str_eq(take_types(&rig->client), "RSSKZ");
    cr_assert_str_eq(take_types(&rig->server), "QQ");
    return rig;
}

static void rig_free(struct rig *rig)
{
    session_free(rig->session);
    cr_assert_eq(rig->memory, 0);
    backend_free(&rig->backend);
    session_group_free(&rig->group);
    stream_free(&rig->client);
    stream_free(&rig->server);
    free(rig);
}

#define PARSE(letter) "P\0\0\0\11\0" letter "\0\0\0"
#define BIND "B\0\0\0\14\0\0\0\0\0\0\0\0"
#define EXECUTE "E\0\0\0\11\0\0\0\0\0"
#define SYNC "S\0\0\0\4"
#define QUERY(letter) "Q\0\0\0\6" letter "\0"
#define RAN "C\0\0\0\15SELECT 1\0"

Test(proxy_session, a_repeated_statement_is_parsed_no_more)
{
    struct rig *rig = rig_new((struct limits){0});
    const char *const sent[] = {"PBES", "PBES", "BES"};
    for (size_t i = 0; i < COUNT_OF(sent); i++) {
        feed(rig, &rig->client, BYTES(PARSE("q") BIND EXECUTE SYNC));
        cr_assert_str_eq(take_types(&rig->server), sent[i]);
        if (sent[i][0] == WIRE_PARSE)
            feed(rig, &rig->server, BYTES("1\0\0\0\4"));
        feed(rig, &rig->server, BYTES("2\0\0\0\4" RAN "Z\0\0\0\5I"));
        cr_assert_str_eq(take_types(&rig->client), "12CZ");
        cr_assert_not(rig->lent);
    }
    rig_free(rig);
}

Test(proxy_session, each_use_of_what_new_code_could_change_waits_for_one_check)
{
    struct rig *rig = rig_new((struct limits){0});
    for (size_t use = 1; use <= 2; use++) {
        feed(rig, &rig->client, BYTES(PARSE("n") BIND EXECUTE SYNC));
        cr_assert_str_eq(take_types(&rig->server), "");
        session_rewritten(rig->session, NULL);
        session_advance(rig->session);
        cr_assert_str_eq(take_types(&rig->server), "PBES");
        cr_assert_eq(rig->checks, use);
        feed(rig, &rig->server,
             BYTES("1\0\0\0\4"
                   "2\0\0\0\4" RAN "Z\0\0\0\5I"));
    }
    rig_free(rig);
}

Test(proxy_session, a_connection_that_shuffled_serves_no_one_else)
{
    struct rig *rig = rig_new((struct limits){0});
    feed(rig, &rig->client, BYTES(QUERY("h")));
    cr_assert(rig->backend.spoiled);
    rig_free(rig);
}

Test(proxy_session, a_refusal_outside_a_transaction_needs_no_server)
{
    struct rig *rig = rig_new((struct limits){0});
    feed(rig, &rig->client, BYTES(PARSE("x") BIND EXECUTE SYNC QUERY("x")));
    cr_assert_str_eq(take_types(&rig->client), "EZEZ");
    cr_assert_str_eq(take_types(&rig->server), "");
    cr_assert_eq(rig->records, 2);
    rig_free(rig);
}

Test(proxy_session, a_write_that_cannot_be_logged_is_not_sent)
{
    struct rig *rig = rig_new((struct limits){0});
    rig->log_is_full = true;
    feed(rig, &rig->client, BYTES(QUERY("w")));
    cr_assert_str_eq(take_types(&rig->client), "EZ");
    cr_assert_str_eq(take_types(&rig->server), "");
    rig_free(rig);
}

Test(proxy_session, nothing_is_sent_while_a_cancel_is_on_its_way)
{
    struct rig *rig = rig_new((struct limits){0});
    feed(rig, &rig->client, BYTES(QUERY("q") QUERY("q")));
    cr_assert_str_eq(take_types(&rig->server), "Q");
    rig->backend.cancels_in_flight = 1;
    feed(rig, &rig->server, BYTES(RAN "Z\0\0\0\5T"));
    cr_assert_str_eq(take_types(&rig->server), "");
    rig->backend.cancels_in_flight = 0;
    session_advance(rig->session);
    cr_assert_str_eq(take_types(&rig->server), "Q");
    rig_free(rig);
}

Test(proxy_session, a_tenants_long_messages_share_one_allowance)
{
    struct rig *rig = rig_new((struct limits){0});
    rig->memory += 1000 << 20;
    feed(rig, &rig->client, BYTES("B\10\0\0\0"));
    cr_assert_str_eq(take_types(&rig->client), "E");
    cr_assert_eq(rig->client.wanted, 0);
    rig->memory -= 1000 << 20;
    rig_free(rig);
}

Test(proxy_session, an_unsafe_setting_on_the_server_ends_it)
{
    struct rig *rig = rig_new((struct limits){0});
    feed(rig, &rig->client, BYTES(QUERY("q")));
    feed(rig, &rig->server, BYTES(RAN "S\0\0\0\31client_encoding\0SJIS\0"));
    cr_assert(session_has_ended(rig->session));
    rig_free(rig);
}

static size_t roll(uint64_t *state, size_t sides)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (*state >> 33) % sides;
}

/* Plays a server that fails now and then, and otherwise answers as it must. */
static void answer(const struct message *request, struct buf *in, uint64_t *state, bool *skipping)
{
    static const char error[] = "SERROR\0VERROR\0C57014\0Mno\0P1\0";
    static const char answers[128] = {[WIRE_PARSE] = WIRE_PARSE_COMPLETE,
                                      [WIRE_BIND] = WIRE_BIND_COMPLETE,
                                      [WIRE_CLOSE] = WIRE_CLOSE_COMPLETE,
                                      [WIRE_DESCRIBE] = WIRE_NO_DATA};
    char type = request->type;
    if (type == WIRE_FLUSH || (*skipping && type != WIRE_SYNC))
        return;
    if (memmem(request->body.next, request->length, "refused", 7) || !roll(state, 10)) {
        wire_message(in, WIRE_ERROR, error, sizeof error);
        *skipping = true;
    } else if (type == WIRE_EXECUTE || type == WIRE_QUERY) {
        const char *rest = request->body.next;
        do {
            wire_message(in, WIRE_DATA_ROW, "\0", 2);
            wire_text(in, WIRE_COMMAND_COMPLETE, roll(state, 4) ? "UPDATE 1" : "UPDATE 9");
        } while (type == WIRE_QUERY && (rest = strchr(rest + 1, ';')));
    } else if (type != WIRE_SYNC) {
        wire_empty(in, answers[(int)type]);
    }
    if (type == WIRE_SYNC || type == WIRE_QUERY) {
        wire_message(in, WIRE_READY, &"IITE"[roll(state, 4)], 1);
        *skipping = false;
    }
}

static void play_server(struct rig *rig, uint64_t *state, bool *skipping)
{
    struct cursor sent = cursor_over(buf_text(&rig->server.out), rig->server.out.length);
    for (struct message request; wire_frame(sent, &request) == FRAME_WHOLE;) {
        answer(&request, &rig->server.in, state, skipping);
        cursor_bytes(&sent, WIRE_HEADER_BYTES + request.length);
    }
    cr_assert_eq(sent.left, 0, "the server must get whole messages");
    buf_truncate(&rig->server.out, 0);
    session_advance(rig->session);
}

/* The sanitizers and the rig's own assertions are the judges. */
Test(proxy_session, survives_any_order_of_messages_and_damage_to_them)
{
    const struct cursor messages[] = {
        BYTES(PARSE("q")),
        BYTES(PARSE("w")),
        BYTES(PARSE("c")),
        BYTES(PARSE("e")),
        BYTES(PARSE("p")),
        BYTES(PARSE("x")),
        BYTES(PARSE("a")),
        BYTES(BIND),
        BYTES(BIND EXECUTE),
        BYTES(EXECUTE),
        BYTES(SYNC),
        BYTES(SYNC),
        BYTES(QUERY("q")),
        BYTES(QUERY("e")),
        BYTES(QUERY("x")),
        BYTES(QUERY("s")),
        BYTES(QUERY("a")),
        BYTES(QUERY("d")),
        BYTES("P\0\0\0\12n\0q\0\0\0"),
        BYTES("P\0\0\0\12n\0e\0\0\0"),
        BYTES("B\0\0\0\15\0n\0\0\0\0\0\0\0" EXECUTE),
        BYTES("D\0\0\0\7Sn\0"),
        BYTES("C\0\0\0\7Sn\0"),
        BYTES("C\0\0\0\6P\0"),
        BYTES("d\0\0\0\5x"),
        BYTES("c\0\0\0\4"),
    };
    size_t records = 0;
    for (uint64_t seed = 0; seed < 3000; seed++) {
        uint64_t state = seed;
        bool skipping = false;
        struct rig *rig = rig_new((struct limits){.rows_changed = (int64_t)(seed % 2 * 5)});
        for (int step = 0; step < 100 && !session_has_ended(rig->session); step++) {
            struct cursor message = messages[roll(&state, COUNT_OF(messages))];
            struct buf *in = &rig->client.in;
            buf_add(in, message.next, message.left);
            if (!roll(&state, 60))
                in->data[in->length - 1 - roll(&state, message.left)] = (char)roll(&state, 256);
            rig->rules.generation += !roll(&state, 20);
            if (!roll(&state, 40))
                session_cancel(rig->session);
            if (roll(&state, 2))
                play_server(rig, &state, &skipping);
        }
        records += rig->records;
        rig_free(rig);
    }
    cr_assert_gt(records, 10000);
}

Test(proxy_login, reads_options_as_the_server_does)
{
    static const char packet[] = "\0\0\0\75\0\3\0\0user\0u\0b\0late\0options\0"
                                 "-c a=1\\ 2 --b=early -cc-d=\\\\ \0";
    struct stream stream = {0};
    struct login login = {.stream = &stream};
    for (size_t i = 0; i < sizeof packet; i++) {
        cr_assert_eq(login_advance(&login), LOGIN_WAITING);
        buf_add_byte(&stream.in, i == 3 ? (char)sizeof packet : packet[i]);
    }
    cr_assert_eq(login_advance(&login), LOGIN_NAMED);
    static const char settings[] = "a\0001 2\0b\0early\0c_d\0\\\0b\0late";
    cr_assert_eq(login.settings.length, sizeof settings);
    cr_assert_arr_eq(login.settings.data, settings, sizeof settings);
    login_free(&login);
    stream_free(&stream);
}

Test(proxy_scram, notices_that_its_offer_of_binding_was_removed)
{
    struct scram scram = {0};
    AUTO_BUF struct buf answer = {0};
    buf_add_text(&scram.certificate_hash, "hash");
    cr_assert_not(scram_first(&scram, SCRAM_MECHANISM, "y,,n=,r=nonce", &answer));
    cr_assert_not(scram_first(&scram, SCRAM_BOUND_MECHANISM, "n,,n=,r=nonce", &answer));
    cr_assert_not(scram_last(&scram, "", &answer));
    cr_assert(scram_first(&scram, SCRAM_MECHANISM, "n,,n=,r=nonce", &answer));
    scram_free(&scram);
}

Test(proxy_encoding, every_byte_comes_back_as_it_was)
{
    const char *const names[] = {"LATIN1", "latin9", "ISO-8859-2", "WIN1252", "WIN1255", "WIN1258"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct encoding *encoding = encoding_find(names[i]);
        for (int byte = 0x80; byte <= 0xFF; byte++) {
            const char text[] = {'a', (char)byte, '\'', '\0'};
            AUTO_BUF struct buf wide = {0};
            AUTO_BUF struct buf back = {0};
            if (!encoding_to_utf8(encoding, text, 3, &wide))
                continue;
            cr_assert(wide.data[0] == 'a' && wide.length > 3);
            cr_assert(encoding_from_utf8(encoding, wide.data, wide.length, &back));
            cr_assert_str_eq(back.data, text);
        }
    }
    cr_assert_null(encoding_find("SJIS"));
    cr_assert_null(encoding_in_effect("SQL_ASCII", "EUC_JP"));
}
