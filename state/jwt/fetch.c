#include "state/jwt/fetch.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "common/file.h"
#include "state/jwt/key_formats.h"

enum {
    TIMEOUT_MS = 4000 /* a login may wait for two fetches, within the default login_timeout */
};

bool fetch_key_file(const char *path, struct public_keys *keys, struct error *error)
{
    AUTO_BUF struct buf text = {0};
    return file_read(path, KEY_TEXT_MAX_BYTES, &text, error) &&
           (key_formats_read_any(&text, keys, error) ||
            error_set(error, "cannot use %s: %s", path, error->message));
}

/* libcurl never asks a resolver for localhost. */
static bool is_loopback(const char *host)
{
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
    return strcmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0;
}

/* By libcurl's own parser, so that the host that is judged is the one that is asked. */
static bool judge_url(const char *url, bool *is_local, struct error *error)
{
    CURLU *parsed = curl_url();
    char *scheme = NULL;
    char *host = NULL;
    bool ok = parsed && curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
              curl_url_get(parsed, CURLUPART_SCHEME, &scheme, 0) == CURLUE_OK &&
              curl_url_get(parsed, CURLUPART_HOST, &host, 0) == CURLUE_OK;
    *is_local = ok && is_loopback(host);
    ok = ok && (strcmp(scheme, "https") == 0 || (*is_local && strcmp(scheme, "http") == 0));
    curl_free(scheme);
    curl_free(host);
    curl_url_cleanup(parsed);
    return ok || error_set(error, "jwks_url must be an https:// URL, or http:// on loopback");
}

bool fetch_check_url(const char *url, struct error *error)
{
    bool is_local;
    return judge_url(url, &is_local, error);
}

static size_t collect(char *bytes, size_t size, size_t count, void *context)
{
    struct buf *body = context;
    if (size * count > KEY_TEXT_MAX_BYTES - body->length)
        return 0;
    buf_add(body, bytes, size * count);
    return size * count;
}

static int on_progress(void *stop, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    return atomic_load((atomic_bool *)stop);
}

static void read_max_age(CURL *curl, long *max_age_s)
{
    struct curl_header *header;
    const char *directive =
        curl_easy_header(curl, "Cache-Control", 0, CURLH_HEADER, -1, &header) == CURLHE_OK
            ? strcasestr(header->value, "max-age=")
            : NULL;
    if (directive)
        *max_age_s = strtol(directive + strlen("max-age="), NULL, 10);
}

static bool download(const char *url, const char *ca_file, atomic_bool *stop, struct buf *body,
                     long *max_age_s, struct error *error)
{
    bool is_local;
    if (!judge_url(url, &is_local, error))
        return false;
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, url);
    if (is_local) /* or http_proxy could take the request off this host */
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "rowfence/" ROWFENCE_VERSION);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, body);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, (void *)stop);

    long status = 0;
    CURLcode result = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    read_max_age(curl, max_age_s);
    curl_easy_cleanup(curl);
    if (result == CURLE_WRITE_ERROR)
        return error_set(error, "its answer is over %d bytes", KEY_TEXT_MAX_BYTES);
    if (result != CURLE_OK)
        return error_set(error, "%s", curl_easy_strerror(result));
    return status == 200 || error_set(error, "it answered with status %ld", status);
}

bool fetch_jwks(const char *url, const char *ca_file, atomic_bool *stop, struct public_keys *keys,
                long *max_age_s, struct error *error)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return error_set(error, "cannot start libcurl, which jwks_url needs");
    AUTO_BUF struct buf body = {0};
    bool ok = download(url, ca_file, stop, &body, max_age_s, error) &&
              key_formats_read_jwks(&body, keys, error);
    curl_global_cleanup();
    return ok || error_set(error, "cannot use jwks_url: %s", error->message);
}
