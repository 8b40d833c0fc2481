#include "tests/fuzz/server.h"

#include <stdlib.h>

#include "common/lexer.h"
#include "tests/fuzz/fuzz.h"

#define SEND(server, type, body) wire_message(&(server)->stream.in, type, body, sizeof(body) - 1)

void fake_server_free(struct fake_server *server)
{
    stream_free(&server->stream);
    buf_free(&server->query);
    map_free(&server->statements, free);
    map_free(&server->portals, free);
}

static void fail(struct fake_server *server, enum mood mood)
{
    if (mood == MOOD_WAS_CANCELLED)
        SEND(server, WIRE_ERROR, "SERROR\0VERROR\0C57014\0Mcanceling statement\0\0");
    else if (mood == MOOD_MIGRATED)
        SEND(server, WIRE_ERROR, "SERROR\0VERROR\0C0A000\0Mchanged\0RRevalidateCachedQuery\0\0");
    else
        SEND(server, WIRE_ERROR, "SERROR\0VERROR\0C22P02\0Minvalid input\0Ddetail\0P9\0\0");
    server->status = server->status == STATUS_IDLE ? STATUS_IDLE : STATUS_FAILED;
    server->skipping = true;
    server->copying = false;
}

static void send_ready(struct fake_server *server)
{
    const char status = (char)server->status;
    wire_message(&server->stream.in, WIRE_READY, &status, 1);
    server->skipping = false;
}

static void send_columns(struct fake_server *server)
{
    SEND(server, WIRE_ROW_DESCRIPTION, "\0\1c\0\0\0\0\0\0\0\0\0\0\31\377\377\377\377\377\377\0\0");
}

static void send_row(struct fake_server *server)
{
    SEND(server, WIRE_DATA_ROW, "\0\2\0\0\0\10TimeZone\0\0\0\3UTC");
}

static bool starts(const char *sql, const char *word)
{
    return strncasecmp(sql + strspn(sql, " \n"), word, strlen(word)) == 0;
}

static void execute(struct fake_server *server, const char *sql, enum mood mood)
{
    if (starts(sql, "COMMIT") || starts(sql, "ROLLBACK")) {
        server->status = STATUS_IDLE;
    } else if (server->status == STATUS_FAILED) {
        fail(server, mood);
        return;
    } else if (starts(sql, "BEGIN")) {
        server->status = STATUS_IN_TRANSACTION;
    } else if (starts(sql, "COPY") && strcasestr(sql, "STDIN")) {
        SEND(server, WIRE_COPY_IN, "\0\0\0");
        server->copying = true;
        return;
    } else if (starts(sql, "COPY")) {
        SEND(server, WIRE_COPY_OUT, "\0\0\0");
        SEND(server, WIRE_COPY_DATA, "1\n");
        SEND(server, WIRE_COPY_DONE, "");
    } else if (starts(sql, "SELECT")) {
        send_row(server);
        send_row(server);
    }
    wire_text(&server->stream.in, WIRE_COMMAND_COMPLETE, "SELECT 2");
}

static bool is_meant_to_fail(const char *sql)
{
    return strstr(sql, "'refused by rowfence'");
}

/* Runs statements until the Query ends, fails or waits for COPY data. */
static void continue_query(struct fake_server *server, enum mood mood)
{
    while (server->query.length && !server->skipping && !server->copying) {
        struct lexer lexer = lexer_over(server->query.data, server->query.length);
        struct lexeme lexeme;
        do {
            lexeme = lexer_next(&lexer);
        } while (lexeme.kind != LEXEME_END && *lexeme.text != ';');
        size_t length = (size_t)(lexeme.text - server->query.data);
        AUTO_FREE char *sql = xstrndup(server->query.data, length);
        buf_drop_front(&server->query, length + lexeme.length);
        /* The moods that fail do so early, or late. */
        if (is_meant_to_fail(sql) || mood == MOOD_WAS_CANCELLED ||
            (mood == MOOD_FAILS && !server->query.length)) {
            fail(server, mood);
        } else {
            if (starts(sql, "SELECT") && server->status != STATUS_FAILED)
                send_columns(server);
            execute(server, sql, mood);
        }
    }
    if (server->copying)
        return;
    server->in_query = false;
    buf_truncate(&server->query, 0);
    send_ready(server);
}

static void take_copy(struct fake_server *server, char type, enum mood mood)
{
    if (type == WIRE_COPY_DONE && mood != MOOD_FAILS) {
        wire_text(&server->stream.in, WIRE_COMMAND_COMPLETE, "COPY 1");
        server->copying = false;
    } else if (mood == MOOD_FAILS ||
               (type != WIRE_COPY_DATA && type != WIRE_FLUSH && type != WIRE_SYNC)) {
        fail(server, mood);
    }
}

/* Returns false when the request is an error. */
static bool take_extended(struct fake_server *server, char type, struct cursor body, enum mood mood)
{
    bool has_kind = type == WIRE_DESCRIBE || type == WIRE_CLOSE;
    bool of_portal = has_kind ? cursor_u8(&body) == WIRE_PORTAL : type == WIRE_EXECUTE;
    struct map *names = of_portal ? &server->portals : &server->statements;
    const char *name = cursor_text(&body);
    const char *sql = map_get_text(names, type == WIRE_BIND ? cursor_text(&body) : name);
    if (type == WIRE_PARSE) {
        sql = cursor_text(&body);
        assert(!body.failed);
        if (is_meant_to_fail(sql))
            return false;
        free(map_put_text(names, name, xstrdup(sql)));
        SEND(server, WIRE_PARSE_COMPLETE, "");
    } else if (type == WIRE_CLOSE) {
        free(map_remove_text(names, name));
        SEND(server, WIRE_CLOSE_COMPLETE, "");
    } else if (!sql || (type == WIRE_BIND && mood == MOOD_MIGRATED)) {
        return false;
    } else if (type == WIRE_BIND) {
        free(map_put_text(&server->portals, name, xstrdup(sql)));
        SEND(server, WIRE_BIND_COMPLETE, "");
    } else if (type == WIRE_DESCRIBE) {
        if (!of_portal)
            SEND(server, WIRE_PARAMETER_DESCRIPTION, "\0\0");
        if (!of_portal && mood == MOOD_MIGRATED)
            return false;
        starts(sql, "SELECT") ? send_columns(server) : SEND(server, WIRE_NO_DATA, "");
    } else if (mood == MOOD_CHATTY && cursor_u32(&body)) {
        send_row(server);
        SEND(server, WIRE_PORTAL_SUSPENDED, "");
    } else {
        execute(server, sql, mood);
    }
    return true;
}

static void take(struct fake_server *server, const struct message *message, enum mood mood)
{
    /* Above all, a client's FunctionCall must never arrive. */
    assert(message->type && strchr("QPBDECHSdcf", message->type));
    bool fails = mood == MOOD_FAILS || mood == MOOD_WAS_CANCELLED;
    if (server->copying) {
        take_copy(server, message->type, mood);
    } else if (message->type == WIRE_SYNC) {
        if (fails && !server->skipping && server->status == STATUS_IDLE)
            fail(server, mood); /* as a deferred constraint does */
        send_ready(server);
    } else if (server->skipping || strchr("Hdcf", message->type)) {
        return;
    } else if (message->type == WIRE_QUERY) {
        struct cursor body = message->body;
        buf_add_text(&server->query, cursor_text(&body));
        assert(cursor_done(&body));
        server->in_query = true;
    } else if (fails || !take_extended(server, message->type, message->body, mood)) {
        fail(server, mood);
    }
    if (server->in_query)
        continue_query(server, mood);
}

bool fake_server_answer(struct fake_server *server, enum mood mood)
{
    struct buf *requests = &server->stream.out;
    struct message message;
    if (!requests->length)
        return false;
    assert(wire_frame(cursor_over(requests->data, requests->length), &message) == FRAME_WHOLE);
    if (mood == MOOD_CHATTY) {
        SEND(server, WIRE_NOTICE, "SNOTICE\0VNOTICE\0C00000\0Mnote\0P3\0\0");
        if (message.type == WIRE_SYNC)
            wire_parameter_status(&server->stream.in, "client_encoding", "LATIN1");
    }
    take(server, &message, mood);
    buf_drop_front(requests, WIRE_HEADER_BYTES + message.length);
    return true;
}
