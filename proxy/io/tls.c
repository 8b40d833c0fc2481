#include "proxy/io/tls.h"

#include <openssl/err.h>
#include <string.h>

static SSL_CTX *fail(SSL_CTX *context, struct error *error, const char *setting, const char *path)
{
    unsigned long cause = ERR_get_error();
    const char *reason =
        ERR_SYSTEM_ERROR(cause) ? strerror(ERR_GET_REASON(cause)) : ERR_reason_error_string(cause);
    error_set(error, "cannot use tls.%s %s: %s", setting, path, reason ? reason : "not valid");
    ERR_clear_error();
    SSL_CTX_free(context);
    return NULL;
}

SSL_CTX *tls_context_new(const char *cert_file, const char *key_file, struct error *error)
{
    static char no_passphrase[] = ""; /* rather than a prompt on the terminal */
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (!context || SSL_CTX_use_certificate_chain_file(context, cert_file) != 1)
        return fail(context, error, "cert_file", cert_file);
    SSL_CTX_set_default_passwd_cb_userdata(context, no_passphrase);
    if (SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return fail(context, error, "key_file", key_file);

    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION |
                                     SSL_OP_NO_TICKET | SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
    return context;
}

SSL *tls_accept(SSL_CTX *context, int socket)
{
    SSL *tls = SSL_new(context);
    if (!tls || SSL_set_fd(tls, socket) != 1) {
        SSL_free(tls);
        ERR_clear_error();
        return NULL;
    }
    SSL_set_accept_state(tls);
    return tls;
}

void tls_add_certificate_hash(SSL *tls, struct buf *hash)
{
    X509 *certificate = SSL_get_certificate(tls);
    int digest_id = NID_undef;
    if (!certificate || !X509_get_signature_info(certificate, &digest_id, NULL, NULL, NULL))
        return;
    /* RFC 5929 puts SHA-256 in place of the two broken ones. */
    bool broken = digest_id == NID_md5 || digest_id == NID_sha1;
    const EVP_MD *digest = broken ? EVP_sha256() : EVP_get_digestbynid(digest_id);
    uint8_t bytes[EVP_MAX_MD_SIZE];
    unsigned length;
    if (digest && X509_digest(certificate, digest, bytes, &length))
        buf_add(hash, bytes, length);
}
