/*
 * Guarantees that LOGIN_PROVEN follows only a SCRAM proof of the secret given to login_challenge(),
 * and that no byte from before a TLS handshake counts as one from after it. It assumes that the
 * caller starts TLS on LOGIN_WANTS_TLS, or closes. Simply reading on is tempting, but in
 *
 *     SSLRequest, StartupMessage
 *
 * sent as one packet, anyone on the path could have written the second message.
 */
#include "proxy/wire/login.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>

#include "common/utf8.h"
#include "proxy/wire/pairs.h"

enum {
    MAX_STARTUP_BYTES = 64 * 1024,
    MAX_PASSWORD_BYTES = 64 * 1024, /* in SCRAM, some drivers repeat the user name */
    MAX_SETTINGS = 100,
    AUTHENTICATION_CLEARTEXT = 3,
    AUTHENTICATION_SASL = 10,
    AUTHENTICATION_SASL_CONTINUE = 11,
    AUTHENTICATION_SASL_FINAL = 12,
};

void login_free(struct login *login)
{
    scram_free(&login->scram);
    buf_free(&login->settings);
    free(login->user);
    if (login->password)
        explicit_bzero(login->password, strlen(login->password));
    free(login->password);
}

static enum login_event violation(struct login *login, const char *message)
{
    refusal_set(&login->failure, SQLSTATE_PROTOCOL, "protocol", "%s", message);
    return LOGIN_FAILED;
}

/* Words are parted by white space, and a backslash escapes the next character. */
static bool next_word(const char **text, struct buf *word)
{
    const char *at = *text;
    buf_truncate(word, 0);
    while (isspace((uint8_t)*at))
        at++;
    for (; *at && !isspace((uint8_t)*at); at++) {
        if (*at == '\\' && at[1])
            at++;
        buf_add_byte(word, *at);
    }
    *text = at;
    return word->length > 0;
}

static bool read_options(struct login *login, const char *options)
{
    AUTO_BUF struct buf word = {0};
    while (next_word(&options, &word)) {
        char *name = word.data + 2;
        if (strncmp(word.data, "-c", 2) != 0 && strncmp(word.data, "--", 2) != 0)
            name = NULL;
        else if (strcmp(word.data, "-c") == 0)
            name = next_word(&options, &word) ? word.data : NULL;
        char *equals = name ? strchr(name, '=') : NULL;
        if (!equals) {
            refusal_set(&login->failure, SQLSTATE_NOT_ALLOWED, "setting",
                        "\"%s\" is not allowed in the connection's options", buf_text(&word));
            return refusal_hint(&login->failure, "Write each option as -c name=value.");
        }
        *equals = '\0';
        for (char *dash = name; (dash = strchr(dash, '-'));)
            *dash = '_';
        pairs_add(&login->settings, name, equals + 1);
    }
    return true;
}

static bool is_one_of(const char *word, const char *const *words)
{
    while (*words && strcasecmp(word, *words) != 0)
        words++;
    return *words;
}

static bool is_extension(const char *name)
{
    return strncmp(name, "_pq_.", 5) == 0;
}

/* As in PostgreSQL, a parameter of the packet overrides one in `options`. */
static bool read_settings(struct login *login, const struct buf *parameters)
{
    static const char *const not_settings[] = {"user", "database", "options", "replication", NULL};
    if (!read_options(login, pairs_get(parameters, "options", "")))
        return false;
    struct pair pair = {0};
    while (pairs_next(parameters, &pair)) {
        if (!is_one_of(pair.name, not_settings) && !is_extension(pair.name))
            pairs_add(&login->settings, pair.name, pair.value);
    }
    size_t count = 0;
    for (pair = (struct pair){0}; pairs_next(&login->settings, &pair);)
        count++;
    return count <= MAX_SETTINGS ||
           refusal_set(&login->failure, SQLSTATE_OVER_LIMIT, "setting",
                       "a connection may start with at most %d settings", MAX_SETTINGS);
}

static void negotiate(struct login *login, uint32_t version, const struct buf *parameters)
{
    AUTO_BUF struct buf unknown = {0};
    uint32_t count = 0;
    for (struct pair pair = {0}; pairs_next(parameters, &pair);) {
        if (is_extension(pair.name)) {
            wire_add_text(&unknown, pair.name);
            count++;
        }
    }
    if (version == LOGIN_PROTOCOL_3_0 && !count)
        return;
    struct buf *out = &login->stream->out;
    size_t mark = wire_begin(out, WIRE_NEGOTIATE_VERSION);
    buf_add_u32(out, LOGIN_PROTOCOL_3_0);
    buf_add_u32(out, count);
    buf_add(out, unknown.data, unknown.length);
    wire_end(out, mark);
}

static bool is_acceptable(struct login *login, const struct buf *parameters)
{
    static const char *const no[] = {"false", "off", "no", "0", NULL};
    struct refusal *failure = &login->failure;
    if (login->requires_tls && !login->asked_for_tls) {
        refusal_set(failure, SQLSTATE_BAD_LOGIN, "tls-required", "this server requires TLS");
        return refusal_hint(failure, "Connect with sslmode=require or stricter.");
    }
    if (utf8_valid_prefix(buf_text(parameters), parameters->length) != parameters->length)
        return refusal_set(failure, SQLSTATE_BAD_ENCODING, "encoding",
                           "the startup packet is not valid UTF-8");
    if (!is_one_of(pairs_get(parameters, "replication", "no"), no))
        return refusal_set(failure, SQLSTATE_NOT_SUPPORTED, "replication",
                           "replication connections are not supported");
    if (!pairs_get(parameters, "user", "")[0])
        return refusal_set(failure, SQLSTATE_BAD_LOGIN, "protocol",
                           "the startup packet names no user");
    return true;
}

static enum login_event take_startup(struct login *login, uint32_t version, struct cursor body)
{
    if (version >> 16 != 3) {
        refusal_set(&login->failure, SQLSTATE_NOT_SUPPORTED, "protocol",
                    "unsupported frontend protocol %u.%u: rowfence speaks 3.0", version >> 16,
                    version & 0xFFFF);
        return LOGIN_FAILED;
    }
    AUTO_BUF struct buf parameters = {0};
    for (const char *name; *(name = cursor_text(&body));)
        pairs_add(&parameters, name, cursor_text(&body));
    if (!cursor_done(&body))
        return violation(login, "invalid startup packet layout");
    if (!is_acceptable(login, &parameters) || !read_settings(login, &parameters))
        return LOGIN_FAILED;
    negotiate(login, version, &parameters);
    login->user = xstrdup(pairs_get(&parameters, "user", ""));
    login->phase = LOGIN_PAUSED;
    return LOGIN_NAMED;
}

static enum login_event take_encryption_request(struct login *login, bool *asked, bool granted)
{
    if (*asked)
        return violation(login, "encryption was requested twice");
    /* Bytes sent before the handshake would pass for encrypted ones, and anyone could add them. */
    if (stream_unread(login->stream).left)
        return violation(login, "received unencrypted data after an encryption request");
    *asked = true;
    buf_add_byte(&login->stream->out, granted ? 'S' : 'N');
    return granted ? LOGIN_WANTS_TLS : LOGIN_WAITING;
}

static enum login_event take_packet(struct login *login)
{
    struct cursor unread = stream_unread(login->stream);
    uint32_t length = cursor_u32(&unread);
    if (unread.failed)
        return LOGIN_WAITING;
    if (length < 8 || length > MAX_STARTUP_BYTES)
        return violation(login, "invalid length of startup packet");
    if (length - 4 > unread.left) {
        login->stream->wanted = length;
        return LOGIN_WAITING;
    }
    struct cursor body = cursor_over(unread.next, length - 4);
    stream_take(login->stream, length);

    uint32_t code = cursor_u32(&body);
    if (code == LOGIN_TLS_CODE && !body.left)
        return take_encryption_request(login, &login->asked_for_tls, login->offers_tls);
    if (code == LOGIN_GSS_CODE && !body.left)
        return take_encryption_request(login, &login->asked_for_gss, false);
    if (code != LOGIN_CANCEL_CODE && code != LOGIN_RELAYED_CANCEL_CODE)
        return take_startup(login, code, body);

    login->cancel_was_relayed = code == LOGIN_RELAYED_CANCEL_CODE;
    login->cancel_key = cursor_u64(&body);
    return cursor_done(&body) ? LOGIN_CANCELS : violation(login, "invalid cancel request");
}

static void send_authentication(struct login *login, uint32_t code, const struct buf *data)
{
    struct buf *out = &login->stream->out;
    size_t mark = wire_begin(out, WIRE_AUTHENTICATION);
    buf_add_u32(out, code);
    buf_add(out, data->data, data->length);
    wire_end(out, mark);
}

void login_challenge(struct login *login, const struct scram_secret *secret)
{
    assert(login->phase == LOGIN_PAUSED && login->user);
    AUTO_BUF struct buf mechanisms = {0};
    if (login->scram.certificate_hash.length)
        wire_add_text(&mechanisms, SCRAM_BOUND_MECHANISM);
    wire_add_text(&mechanisms, SCRAM_MECHANISM);
    wire_add_text(&mechanisms, "");
    send_authentication(login, AUTHENTICATION_SASL, &mechanisms);
    login->scram.secret = *secret;
    login->phase = LOGIN_SCRAM_FIRST;
}

void login_ask_password(struct login *login)
{
    assert(login->phase == LOGIN_PAUSED && login->user && !login->password);
    send_authentication(login, AUTHENTICATION_CLEARTEXT, &(struct buf){0});
    login->phase = LOGIN_PASSWORD;
}

static enum login_event take_cleartext(struct login *login, struct cursor body)
{
    const char *password = cursor_text(&body);
    login->phase = LOGIN_PAUSED;
    if (!cursor_done(&body))
        return violation(login, "malformed password message");
    login->password = xstrdup(password);
    return LOGIN_SENT_PASSWORD;
}

static enum login_event take_scram_first(struct login *login, struct cursor body)
{
    const char *mechanism = cursor_text(&body);
    uint32_t length = cursor_u32(&body);
    AUTO_FREE char *text = xstrndup(body.next, body.left);
    AUTO_BUF struct buf answer = {0};
    if (body.failed || length != strlen(text) ||
        !scram_first(&login->scram, mechanism, text, &answer))
        return violation(login, "malformed SCRAM message");
    send_authentication(login, AUTHENTICATION_SASL_CONTINUE, &answer);
    login->phase = LOGIN_SCRAM_LAST;
    return LOGIN_WAITING;
}

static enum login_event take_scram_last(struct login *login, struct cursor body)
{
    AUTO_FREE char *text = xstrndup(body.next, body.left);
    AUTO_BUF struct buf answer = {0};
    login->phase = LOGIN_PAUSED;
    if (!scram_last(&login->scram, text, &answer)) {
        refusal_set(&login->failure, SQLSTATE_BAD_PASSWORD, "password",
                    "password authentication failed: this is not the token's password");
        return LOGIN_FAILED;
    }
    send_authentication(login, AUTHENTICATION_SASL_FINAL, &answer);
    return LOGIN_PROVEN;
}

static enum login_event take_password(struct login *login)
{
    struct message message;
    enum framing framing = stream_peek(login->stream, &message);
    if (framing == FRAME_NONE)
        return LOGIN_WAITING;
    if (framing == FRAME_BROKEN || message.type != WIRE_PASSWORD ||
        message.length > MAX_PASSWORD_BYTES)
        return violation(login, login->phase == LOGIN_PASSWORD
                                    ? "expected a password of at most 64 KB"
                                    : "expected a SCRAM message");
    if (framing == FRAME_PARTIAL)
        return LOGIN_WAITING;
    stream_take(login->stream, WIRE_HEADER_BYTES + message.length);
    if (login->phase == LOGIN_PASSWORD)
        return take_cleartext(login, message.body);
    return login->phase == LOGIN_SCRAM_FIRST ? take_scram_first(login, message.body)
                                             : take_scram_last(login, message.body);
}

enum login_event login_advance(struct login *login)
{
    while (login->phase != LOGIN_PAUSED) {
        size_t taken = login->stream->taken;
        enum login_event event =
            login->phase == LOGIN_STARTUP ? take_packet(login) : take_password(login);
        if (event != LOGIN_WAITING || login->stream->taken == taken)
            return event;
    }
    return LOGIN_WAITING;
}
