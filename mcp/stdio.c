#include "mcp/stdio.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "mcp/protocol.h"

enum {
    READ_BYTES = 64 * 1024
};

struct stdio {
    struct calls *calls;
    struct buf input;
    bool skips_line; /* the rest of one that is too long */
    bool has_ended;
    struct buf output;
};

static void send_answer(struct stdio *stdio, struct call *call)
{
    if (call->answer.length && !call_is_cancelled(call))
        buf_printf(&stdio->output, "%s\n", call->answer.data);
    call_free(call);
}

static void take_message(struct stdio *stdio, const char *line, size_t length)
{
    const struct mcp_server *server = stdio->calls->server;
    const struct claims *claims = server->options->own_claims;
    struct call *call = call_new(server);
    call->rights = (struct rights){claims->tenants[0], claims->tenant_count > 1, claims->may_write};
    if (length > MCP_MAX_MESSAGE_BYTES) {
        protocol_fail(call, CALL_MALFORMED, RPC_INVALID_REQUEST,
                      "a message can have at most %d bytes", MCP_MAX_MESSAGE_BYTES);
    } else if (protocol_read(call, line, length) && protocol_check_meta(call)) {
        if (protocol_is_tool_call(call)) {
            own_token_get(server->own_token, &call->credential);
            if (calls_start(stdio->calls, call))
                return;
        } else {
            calls_heed(stdio->calls, call);
            protocol_answer(call);
        }
    }
    send_answer(stdio, call);
}

/* A client that sends faster than it is answered, or does not read, is made to wait. */
static bool has_room(const struct stdio *stdio)
{
    return stdio->calls->running.count < CALLS_MAX_PER_TENANT &&
           stdio->output.length < 16 * MCP_MAX_MESSAGE_BYTES;
}

static void take_lines(struct stdio *stdio)
{
    size_t taken = 0;
    while (taken < stdio->input.length && has_room(stdio)) {
        const char *line = stdio->input.data + taken;
        size_t left = stdio->input.length - taken;
        const char *end = memchr(line, '\n', left);
        size_t length = end ? (size_t)(end - line) : left;
        if (!end && !stdio->has_ended && length <= MCP_MAX_MESSAGE_BYTES)
            break;
        if (!stdio->skips_line && strspn(line, " \t\r") < length)
            take_message(stdio, line, length);
        stdio->skips_line = !end;
        taken += end ? length + 1 : length;
    }
    if (taken)
        buf_drop_front(&stdio->input, taken);
}

static void read_input(struct stdio *stdio)
{
    ssize_t got = read(STDIN_FILENO, buf_reserve(&stdio->input, READ_BYTES), READ_BYTES);
    if (got > 0)
        buf_commit(&stdio->input, (size_t)got);
    else if (got == 0 || (errno != EAGAIN && errno != EINTR))
        stdio->has_ended = true;
}

/* A writable pipe takes PIPE_BUF bytes without blocking, whatever its mode. */
static bool write_output(struct buf *output)
{
    size_t sent = 0;
    struct pollfd writable = {.fd = STDOUT_FILENO, .events = POLLOUT};
    while (sent < output->length && poll(&writable, 1, 0) > 0) {
        size_t left = output->length - sent;
        ssize_t put = write(STDOUT_FILENO, output->data + sent, left < PIPE_BUF ? left : PIPE_BUF);
        if (put < 0)
            return false;
        sent += (size_t)put;
    }
    buf_drop_front(output, sent);
    return true;
}

static bool serve(struct stdio *stdio, int signals, struct error *error)
{
    enum {
        SIGNALS,
        INPUT,
        OUTPUT,
        FINISHED
    };
    struct calls *calls = stdio->calls;
    while (!stdio->has_ended || stdio->input.length || calls->running.count ||
           stdio->output.length) {
        bool reads = !stdio->has_ended && has_room(stdio);
        struct pollfd watched[] = {
            [SIGNALS] = {.fd = signals, .events = POLLIN},
            [INPUT] = {.fd = reads ? STDIN_FILENO : -1, .events = POLLIN},
            [OUTPUT] = {.fd = STDOUT_FILENO, .events = stdio->output.length ? POLLOUT : 0},
            [FINISHED] = {.fd = calls->finished[0], .events = POLLIN},
        };
        poll(watched, COUNT_OF(watched), -1);
        if (watched[SIGNALS].revents || watched[OUTPUT].revents & ~POLLOUT)
            return true;
        if (watched[OUTPUT].revents && !write_output(&stdio->output))
            return errno == EPIPE || error_errno(error, "cannot write the output");
        if (watched[INPUT].revents)
            read_input(stdio);
        for (struct call *call; (call = calls_take(calls));)
            send_answer(stdio, call);
        take_lines(stdio);
    }
    return true;
}

bool stdio_serve(struct calls *calls, int signals, struct error *error)
{
    struct stdio stdio = {.calls = calls};
    bool served = serve(&stdio, signals, error);
    buf_free(&stdio.input);
    buf_free(&stdio.output);
    return served;
}
