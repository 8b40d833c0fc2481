/*
 * A client's conversation after its login, with the real rewriter and a stand-in server.
 *
 * The input is a byte of options and then steps. A step is a byte and a chunk: a letter sends the
 * chunk as a client's message of that type, and any other byte is an enum event.
 */
#include <ctype.h>

#include "proxy/rewriters/cache.h"
#include "proxy/session/driver/session.h"
#include "proxy/wire/report.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/rules.h"
#include "tests/fuzz/server.h"

enum option {
    MAY_WRITE = 1 << 0,
    PREPARES_REPEATED = 1 << 1,
    HAS_LIMITS = 1 << 2,
    LOGS_PARAMETERS = 1 << 3,
    ANSWERS_LATE = 1 << 4, /* plans and server connections arrive between steps */
    IS_PIPELINED = 1 << 5, /* the server answers only when a step says so */
    PROBES = 1 << 6,
};

enum event {
    SERVER_ANSWERS, /* one message for each byte of the chunk, in that mood */
    CLIENT_SENDS_ANYTHING,
    SERVER_SENDS_ANYTHING,
    CLIENT_CANCELS,
    TIME_PASSES,
    SCHEMA_CHANGES,
    LOG_FAILS_OR_RECOVERS,
    POOL_IS_EXHAUSTED,
    EVENT_COUNT,
};

struct world {
    unsigned options;
    struct session_group group;
    struct session *session;
    struct stream client;
    struct fake_server server;
    struct backend backend;
    struct rules rules;
    atomic_size_t memory;
    struct template *late_plan;
    bool wants_backend;
    bool wants_check;
    bool was_garbled; /* so neither side need make sense any more */
};

static const struct rules *get_rules(void *world)
{
    return &((struct world *)world)->rules;
}

static struct template *get_plan(void *context, const struct rewrite_request *request)
{
    static struct template_cache *cache;
    struct world *world = context;
    if (!cache)
        cache = template_cache_new(16 * 1024 * 1024);
    struct template *plan = template_cache_get(cache, request);
    if (!plan) {
        plan = fuzz_plan(request);
        template_cache_put(cache, request, plan);
    }
    /* The stand-in server gives no trees, so what is probed is rejected. */
    for (size_t i = 0; i < plan->statement_count; i++)
        plan->statements[i].confirmed[0].key = world->options & PROBES ? 0 : CONFIRMED_EVERYWHERE;
    assert(!world->late_plan);
    world->late_plan = world->options & ANSWERS_LATE ? plan : NULL;
    return world->late_plan ? NULL : plan;
}

static struct backend *acquire(void *context)
{
    struct world *world = context;
    world->wants_backend = world->options & ANSWERS_LATE;
    return world->wants_backend ? NULL : &world->backend;
}

/* The next tenant gets this connection, so nothing of this one may be under way on it. */
static void release(void *context)
{
    const struct world *world = context;
    const struct fake_server *server = &world->server;
    assert(world->was_garbled || (server->status == STATUS_IDLE && !server->copying));
}

static void wake(void *context)
{
    (void)context;
}

static void withdraw(void *context)
{
    struct world *world = context;
    if (world->late_plan)
        template_release(world->late_plan);
    world->late_plan = NULL;
    world->wants_backend = world->wants_check = false;
}

static void check_schema(void *world)
{
    ((struct world *)world)->wants_check = true;
}

static void cancel(void *world)
{
    (void)world;
}

static bool is_within_log_budget(void *world)
{
    (void)world;
    return true;
}

static bool is_within_rate(void *world, int64_t per_second)
{
    (void)world, (void)per_second;
    return true;
}

static void record(void *world, struct audit_statement *statement)
{
    (void)world;
    AUTO_BUF struct buf copy = {0}; /* so that the sanitizer sees every byte read */
    buf_add(&copy, statement->sql, statement->sql_length);
    for (size_t i = 0, end = 0; i < statement->added_count; i++) {
        assert(statement->added[i].offset >= end);
        end = (size_t)statement->added[i].offset + statement->added[i].length;
        assert(end <= statement->rewritten_length);
    }
    for (size_t i = 0; i < statement->parameter_count; i++)
        buf_add(&copy, statement->parameters[i].bytes, statement->parameters[i].length);
}

static void record_end(void *world, const struct refusal *reason)
{
    (void)world;
    assert(strlen(reason->sqlstate) <= 5);
}

static bool flush_log(void *world)
{
    return !((struct world *)world)->group.log_is_failing;
}

static int64_t charge(void *world, size_t bytes)
{
    (void)world, (void)bytes;
    return 0;
}

static void advance(struct world *world)
{
    session_advance(world->session);
    session_log_flushed(world->session, flush_log(world));
}

/* Returns whether the host owed the session anything. */
static bool pay_debts(struct world *world)
{
    struct template *plan = world->late_plan;
    bool wanted_backend = world->wants_backend;
    bool wanted_check = world->wants_check;
    world->late_plan = NULL;
    world->wants_backend = world->wants_check = false;
    if (wanted_check)
        session_rewritten(world->session, NULL);
    if (plan)
        session_rewritten(world->session, plan);
    if (wanted_backend)
        session_attach(world->session, &world->backend);
    return plan || wanted_backend || wanted_check;
}

static void settle(struct world *world)
{
    for (int turns = 0; !session_has_ended(world->session); turns++) {
        assert(turns < 100000);
        advance(world);
        if (session_has_ended(world->session) ||
            (!pay_debts(world) && !fake_server_answer(&world->server, MOOD_WILLING)))
            return;
    }
}

static void reject(struct world *world)
{
    struct refusal refusal;
    if (!world->wants_backend)
        return;
    world->wants_backend = false;
    refusal_set(&refusal, SQLSTATE_TOO_MANY_CONNECTIONS, "pool", "no connection is free");
    session_reject(world->session, &refusal);
}

static void play_event(struct world *world, enum event event, struct cursor chunk)
{
    switch (event) {
    case SERVER_ANSWERS:
        pay_debts(world);
        while (chunk.left && fake_server_answer(&world->server, cursor_u8(&chunk) % MOOD_COUNT)) {
        }
        break;
    case CLIENT_SENDS_ANYTHING:
    case SERVER_SENDS_ANYTHING:
        buf_add(event == CLIENT_SENDS_ANYTHING ? &world->client.in : &world->server.stream.in,
                chunk.next, chunk.left);
        world->was_garbled = true;
        break;
    case CLIENT_CANCELS:
        session_cancel(world->session);
        break;
    case TIME_PASSES:
        world->group.now_us += 700 * 1000;
        session_check_time(world->session);
        break;
    case SCHEMA_CHANGES:
        world->rules.generation++;
        break;
    case LOG_FAILS_OR_RECOVERS:
        world->group.log_is_failing = !world->group.log_is_failing;
        break;
    default:
        reject(world);
    }
}

static void play(struct world *world, struct cursor steps)
{
    settle(world);
    while (steps.left && !steps.failed && !session_has_ended(world->session)) {
        uint8_t step = cursor_u8(&steps);
        struct cursor chunk = fuzz_take_chunk(&steps);
        if (isalpha(step))
            wire_message(&world->client.in, (char)step, chunk.next, chunk.left);
        else
            play_event(world, step % EVENT_COUNT, chunk);
        world->options &IS_PIPELINED ? advance(world) : settle(world);
    }
}

/* Whatever came before, a client that ends its copy and syncs gets a whole answer. */
static void check_ending(struct world *world)
{
    for (int i = 0; i < 64 && !session_has_ended(world->session); i++) {
        wire_empty(&world->client.in, WIRE_COPY_DONE);
        wire_empty(&world->client.in, WIRE_SYNC);
        settle(world);
        if (!world->server.copying)
            break;
    }
    if (world->was_garbled || world->server.copying || stream_is_full(&world->client))
        return;
    struct cursor output = cursor_over(world->client.out.data, world->client.out.length);
    struct message message = {0};
    while (output.left) {
        assert(wire_frame(output, &message) == FRAME_WHOLE);
        cursor_bytes(&output, WIRE_HEADER_BYTES + message.length);
    }
    assert(session_has_ended(world->session) ||
           (!session_is_running(world->session) && !stream_unread(&world->client).left));
}

static void start_world(struct world *world, const struct claims *claims)
{
    static const struct session_host host = {.rules = get_rules,
                                             .rewrite = get_plan,
                                             .acquire = acquire,
                                             .release = release,
                                             .withdraw = withdraw,
                                             .cancel = cancel,
                                             .within_rate = is_within_rate,
                                             .check_schema = check_schema,
                                             .check_schema_ahead = wake,
                                             .within_log_budget = is_within_log_budget,
                                             .charge_server_log = charge,
                                             .wake = wake,
                                             .record = record,
                                             .record_end = record_end,
                                             .flush_log = flush_log};
    static const struct limits limits = {.statement_timeout_ms = 1000,
                                         .idle_in_transaction_timeout_ms = 2000,
                                         .lock_timeout_ms = 100,
                                         .rows_returned = 3,
                                         .bytes_returned = 100,
                                         .rows_changed = 1};
    world->rules.ruleset = (struct ruleset *)fuzz_ruleset();
    world->rules.current_until_us = INT64_MAX; /* but every write needs a check */
    world->group.host = &host;
    world->group.now_us = 1;
    world->group.pool.prepared_statements = 2;
    world->group.pool.prepare_repeated = world->options & PREPARES_REPEATED;
    world->group.log_parameters = world->options & LOGS_PARAMETERS;
    world->server.status = STATUS_IDLE;
    world->backend.stream = &world->server.stream;
    backend_set_parameter(&world->backend, "client_encoding", "UTF8");
    backend_set_parameter(&world->backend, "server_encoding", "UTF8");
    backend_set_parameter(&world->backend, "standard_conforming_strings", "on");

    struct session_start start = {.group = &world->group,
                                  .context = world,
                                  .client = &world->client,
                                  .claims = claims,
                                  .memory = &world->memory,
                                  .settings = &(struct buf){0}};
    if (world->options & HAS_LIMITS)
        start.limits = limits;
    struct refusal refusal;
    world->session = session_new(&start, &refusal);
    assert(world->session);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    struct world world = {.options = cursor_u8(&input)};
    const struct claims claims = {.may_write = world.options & MAY_WRITE,
                                  .tenant_count = 1,
                                  .tenants = (const char *[]){"7"}};
    start_world(&world, &claims);
    play(&world, input);
    check_ending(&world);

    withdraw(&world);
    session_free(world.session);
    assert(world.memory == 0);
    session_group_free(&world.group);
    backend_free(&world.backend);
    fake_server_free(&world.server);
    stream_free(&world.client);
    return 0;
}
