#include "gateway/authority.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/owner.h"
#include "gateway/gateway.h"
#include "gateway/url.h"
#include "state/store.h"

/* The private key and then the certificate, in PEM: one file, so that they change together. */
#define KEY_FILE "gateway-ca.key"

enum {
    AUTHORITY_DAYS = 20 * 365,
    SERVER_DAYS = 30,
    SERIAL_BITS = 127
};

struct authority {
    EVP_PKEY *key;
    X509 *certificate;
    EVP_PKEY *server_key; /* never leaves memory */
    SSL_CTX *server;
};

struct extension {
    int id;
    const char *value;
};

static bool openssl_failed(struct error *error, const char *what)
{
    const char *reason = ERR_reason_error_string(ERR_get_error());
    ERR_clear_error();
    return error_set(error, "%s: %s", what, reason ? reason : "OpenSSL gave no reason");
}

static bool set_serial(X509 *certificate)
{
    BIGNUM *serial = BN_new();
    bool set = serial && BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
               BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate));
    BN_free(serial);
    return set;
}

static bool add_extensions(X509 *certificate, X509 *issuer, const struct extension *extensions)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    bool added = true;
    for (; added && extensions->value; extensions++) {
        X509_EXTENSION *made =
            X509V3_EXT_conf_nid(NULL, &context, extensions->id, extensions->value);
        added = made && X509_add_ext(certificate, made, -1);
        X509_EXTENSION_free(made);
    }
    return added;
}

/* Signs itself while the authority has no certificate yet. */
static X509 *issue(const struct authority *authority, EVP_PKEY *key, const char *common_name,
                   int days, const struct extension *extensions)
{
    X509 *made = X509_new();
    X509 *issuer = authority->certificate ? authority->certificate : made;
    if (made && X509_set_version(made, X509_VERSION_3) && set_serial(made) &&
        X509_time_adj_ex(X509_getm_notBefore(made), -1, 0, NULL) &&
        X509_time_adj_ex(X509_getm_notAfter(made), days, 0, NULL) &&
        X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
                                   (const unsigned char *)common_name, -1, -1, 0) &&
        X509_set_issuer_name(made, X509_get_subject_name(issuer)) && X509_set_pubkey(made, key) &&
        add_extensions(made, issuer, extensions) && X509_sign(made, authority->key, EVP_sha256()))
        return made;
    X509_free(made);
    return NULL;
}

/* The name that the client asked for, or else the address that it connected to. For free(). */
static char *alternative_name(const SSL *tls)
{
    const char *asked = SSL_get_servername(tls, TLSEXT_NAMETYPE_host_name);
    struct url_authority name = {0};
    struct sockaddr_in local = {0};
    if (asked && !url_read_authority(asked, strlen(asked), &name))
        return NULL;
    if (asked && inet_pton(AF_INET, name.host, &local.sin_addr) != 1)
        return xasprintf("DNS:%s", name.host);
    if (getsockname(SSL_get_fd(tls), (struct sockaddr *)&local, &(socklen_t){sizeof local}) != 0 ||
        !inet_ntop(AF_INET, &local.sin_addr, name.host, sizeof name.host))
        return NULL;
    return xasprintf("IP:%s", name.host);
}

/* Any name gets a certificate, so that a client learns of a refusal from an answer it can read. */
static int present_certificate(SSL *tls, void *context)
{
    const struct authority *authority = context;
    AUTO_FREE char *name = alternative_name(tls);
    if (!name)
        return 0;
    /* Strict verifiers insist on the key identifiers and the usages. */
    const struct extension extensions[] = {{NID_basic_constraints, "critical,CA:FALSE"},
                                           {NID_key_usage, "critical,digitalSignature"},
                                           {NID_ext_key_usage, "serverAuth"},
                                           {NID_subject_key_identifier, "hash"},
                                           {NID_authority_key_identifier, "keyid:always"},
                                           {NID_subject_alt_name, name},
                                           {0}};
    X509 *certificate =
        issue(authority, authority->server_key, "rowfence gateway", SERVER_DAYS, extensions);
    int used =
        certificate && SSL_use_cert_and_key(tls, certificate, authority->server_key, NULL, 1) == 1;
    X509_free(certificate);
    return used;
}

/* Under the lock. The file appears whole or not at all. Without `key`, it is the public one. */
static bool store(const char *state_dir, EVP_PKEY *key, X509 *certificate, struct error *error)
{
    const char *name = key ? KEY_FILE : GATEWAY_AUTHORITY_FILE;
    AUTO_FREE char *draft = xasprintf("%s.new", name);
    AUTO_CLOSE int folder = open(state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int file = folder < 0 ? -1 : owner_open_file(folder, draft, O_WRONLY | O_TRUNC);
    BIO *out = file < 0 ? NULL : BIO_new_fd(file, BIO_NOCLOSE);
    bool stored = out && (!key || PEM_write_bio_PrivateKey(out, key, NULL, NULL, 0, NULL, NULL)) &&
                  PEM_write_bio_X509(out, certificate) && fchmod(file, key ? 0600 : 0644) == 0 &&
                  fsync(file) == 0 && renameat(folder, draft, folder, name) == 0;
    if (!stored)
        error_errno(error, "cannot write %s/%s", state_dir, name);
    BIO_free(out);
    return stored;
}

static bool create(struct authority *authority, const char *state_dir, struct error *error)
{
    static const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign,cRLSign"},
        {NID_subject_key_identifier, "hash"},
        {0}};
    authority->key = EVP_EC_gen("P-256");
    if (authority->key)
        authority->certificate = issue(authority, authority->key, "rowfence sandbox authority",
                                       AUTHORITY_DAYS, extensions);
    if (!authority->certificate)
        return openssl_failed(error, "cannot make the gateway's authority");
    return store(state_dir, authority->key, authority->certificate, error);
}

static bool load(struct authority *authority, const char *path, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return error_errno(error, "cannot open %s", path);
    char no_password[] = "";
    authority->key = PEM_read_PrivateKey(file, NULL, NULL, no_password);
    authority->certificate = PEM_read_X509(file, NULL, NULL, no_password);
    fclose(file);
    if (authority->key && authority->certificate &&
        X509_check_private_key(authority->certificate, authority->key) &&
        X509_cmp_current_time(X509_get0_notAfter(authority->certificate)) > 0)
        return true;
    return error_set(error, "%s is damaged or has expired; delete it, and a new one is made", path);
}

static bool load_or_create(struct authority *authority, const char *state_dir, struct error *error)
{
    /* Gateways that start together must agree on one authority. */
    AUTO_CLOSE int lock = store_lock(state_dir, error);
    if (lock < 0)
        return false;
    AUTO_FREE char *key_path = xasprintf("%s/" KEY_FILE, state_dir);
    AUTO_FREE char *public_path = xasprintf("%s/" GATEWAY_AUTHORITY_FILE, state_dir);
    bool is_new = access(key_path, F_OK) != 0 && errno == ENOENT;
    if (is_new)
        unlink(public_path); /* first, so that a crash cannot leave another key's certificate */
    if (is_new ? !create(authority, state_dir, error) : !load(authority, key_path, error))
        return false;
    return access(public_path, F_OK) == 0 || store(state_dir, NULL, authority->certificate, error);
}

static bool make_server(struct authority *authority, struct error *error)
{
    authority->server_key = EVP_EC_gen("P-256");
    authority->server = SSL_CTX_new(TLS_server_method());
    if (!authority->server_key || !authority->server ||
        !SSL_CTX_set_min_proto_version(authority->server, TLS1_2_VERSION))
        return openssl_failed(error, "cannot set up TLS");
    /* Without resumption, nothing of one connection's TLS state is kept for another. */
    SSL_CTX_set_session_cache_mode(authority->server, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(authority->server, 0);
    SSL_CTX_set_options(authority->server, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(authority->server, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_cert_cb(authority->server, present_certificate, authority);
    return true;
}

struct authority *authority_open(const char *state_dir, struct error *error)
{
    struct authority *authority = xcalloc(1, sizeof *authority);
    if (load_or_create(authority, state_dir, error) && make_server(authority, error))
        return authority;
    authority_close(authority);
    return NULL;
}

void authority_close(struct authority *authority)
{
    if (!authority)
        return;
    SSL_CTX_free(authority->server);
    EVP_PKEY_free(authority->server_key);
    X509_free(authority->certificate);
    EVP_PKEY_free(authority->key);
    free(authority);
}

SSL_CTX *authority_tls_server(const struct authority *authority)
{
    return authority->server;
}
