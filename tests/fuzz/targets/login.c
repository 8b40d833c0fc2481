/* Everything that a stranger can send before proving a password. */
#include "proxy/wire/login.h"
#include "tests/fuzz/fuzz.h"

/* Returns whether the connection goes on. */
static bool take_event(struct login *login, enum login_event event)
{
    /* No password gives these keys. */
    static const struct scram_secret secret = {.stored_key = {1}};
    assert(event != LOGIN_PROVEN);
    if (event == LOGIN_NAMED) {
        assert(login->user[0] && (!login->requires_tls || login->asked_for_tls));
        if (login->asked_for_tls)
            buf_add_text(&login->scram.certificate_hash, "hash");
        if (strcmp(login->user, "jwt") == 0)
            login_ask_password(login);
        else
            login_challenge(login, &secret);
    }
    assert(event != LOGIN_SENT_PASSWORD || (login->password && strcmp(login->user, "jwt") == 0));
    /* Bytes sent ahead of the handshake would pass for encrypted ones. */
    if (event == LOGIN_WANTS_TLS)
        assert(login->offers_tls && !stream_unread(login->stream).left);
    if (event == LOGIN_FAILED)
        report_refusal(&login->stream->out, "FATAL", &login->failure, 0, encoding_utf8);
    return event != LOGIN_FAILED && event != LOGIN_CANCELS;
}

/* The server's nonce is random, so a chunk of one byte stands for the answer that repeats it. */
static void add_last_message(struct login *login, struct cursor *input)
{
    struct cursor rest = fuzz_take_chunk(input);
    size_t mark = wire_begin(&login->stream->in, WIRE_PASSWORD);
    buf_add(&login->stream->in, login->scram.expected.data, login->scram.expected.length);
    buf_add(&login->stream->in, rest.next, rest.left);
    wire_end(&login->stream->in, mark);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    uint8_t tls = cursor_u8(&input) % 3;
    struct stream stream = {0};
    struct login login = {.stream = &stream, .offers_tls = tls > 0, .requires_tls = tls > 1};
    for (bool open = true; open && input.left && !input.failed;) {
        struct cursor chunk = fuzz_take_chunk(&input);
        if (chunk.left == 1 && login.phase == LOGIN_SCRAM_LAST)
            add_last_message(&login, &input);
        else
            buf_add(&stream.in, chunk.next, chunk.left);
        for (enum login_event event; open && (event = login_advance(&login)) != LOGIN_WAITING;)
            open = take_event(&login, event);
    }
    login_free(&login);
    stream_free(&stream);
    return 0;
}
