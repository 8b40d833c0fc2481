#include "setup/sensitive.h"

#include <string.h>

#include "setup/names.h"

static const char secrets[] =
    "password passwords passwd pwd pw passphrase passcode passhash passwordhash pass_hash "
    "secret secrets clientsecret credential credentials creds token tokens accesstoken authtoken "
    "refreshtoken jwt bearer salt otp totp hotp encrypted crypted ciphertext cookie cookies dsn "
    "apikey secretkey privatekey accesskey api_key api_keys access_key private_key priv_key "
    "signing_key signature_key encryption_key hmac_key license_key licence_key auth_key app_key "
    "client_key master_key ssh_key ssl_key tls_key write_key stream_key webhook_key session_key "
    "service_key account_key consumer_key deploy_key recovery_key server_key shared_key "
    "activation_key reset_key hashed_key key_hash key_digest pin_hash pin_digest remember_digest "
    "reset_digest activation_digest backup_codes recovery_code recovery_codes access_code "
    "auth_code authorization_code verification_code reset_code invite_code invitation_code "
    "login_code code_verifier mfa_seed connection_string connection_uri connection_url "
    "database_url db_url auth_config auth_data auth_header auth_headers authorization_header "
    "request_headers extra_headers custom_headers http_headers smtp_pass db_pass cvv cvc";
/* Secrets only as a name's end, unlike `pin_color`; and these alone can be numbers. */
static const char short_secrets[] = "pin otp passcode cvv cvc";
/* A name that ends so says something about a secret, and is not one. */
static const char descriptions[] =
    "id ids uuid type types kind name label description status state method format algorithm algo "
    "version scope scopes policy provider source at on by date time count limit usage length ttl "
    "expiry expires expiration endpoint symbol address consent";
static const char credential_tables[] =
    "token tokens credential credentials secret secrets password passwords passkey passkeys "
    "apikey apikeys api_key api_keys access_key access_keys private_key private_keys signing_key "
    "signing_keys encryption_key encryption_keys ssh_keys password_reset password_resets "
    "password_history password_histories access_grants authorization_codes auth_codes backup_codes "
    "recovery_codes verification_codes magic_link magic_links otp otps authenticator "
    "authenticators two_factor";
/* What such a table calls the secret itself. */
static const char credential_values[] = "value key hash hashed digest code data config";
/* These keep another service's credentials among their settings. */
static const char connector_tables[] =
    "integration integrations provider providers connector connectors connection connections "
    "destination destinations transport transports data_source data_sources datasource datasources "
    "webhook webhooks hook hooks actions";
static const char connector_settings[] = "config configuration settings options headers";
/* Whoever knows a share's slug can open what it shares. */
static const char share_tables[] = "share shares share_link share_links shared_link shared_links";

static bool can_hold_secret(const struct catalog *catalog, oid id)
{
    const struct type *type = catalog_base_entry(catalog, id);
    if (type && type->category == 'A')
        return can_hold_secret(catalog, type->element);
    return !type || !strchr("BDENTGIR", type->category);
}

static bool is_login_session(struct arena *arena, const struct catalog *catalog,
                             const struct relation *table)
{
    const char *name = name_words(arena, table->name);
    if (!name_ends_with(name, "session sessions"))
        return false;
    bool is_login = name_has(name, "auth login oauth django");
    bool is_bare = !strchr(name, ' ') || name_has(name, "user users admin account");
    for (size_t i = 0; is_bare && i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        is_login |= column_looks_secret(catalog, table, column) ||
                    name_has(name_words(arena, column->name),
                             "expire expires expiry expiration sess last_activity");
    }
    return is_login;
}

bool column_looks_secret(const struct catalog *catalog, const struct relation *table,
                         const struct column *column)
{
    AUTO_ARENA struct arena arena = {0};
    const char *name = name_words(&arena, column->name);
    const struct type *type = catalog_base_entry(catalog, column->type);
    if (!can_hold_secret(catalog, column->type))
        return type && type->category == 'N' && name_ends_with(name, short_secrets);
    if (strcmp(name, "share id") == 0)
        return column->is_unique && !column->in_primary_key && type && type->category == 'S';
    if (name_ends_with(name, descriptions) || name_has(name, "public_key page_token"))
        return name_ends_with(name, "access_key_id");
    const char *table_name = name_words(&arena, table->name);
    return name_has(name, secrets) || name_ends_with(name, short_secrets) ||
           (name_ends_with(table_name, credential_tables) &&
            name_ends_with(name, credential_values)) ||
           (name_ends_with(table_name, connector_tables) &&
            name_ends_with(name, connector_settings)) ||
           (name_ends_with(table_name, share_tables) && name_ends_with(name, "slug key code"));
}

bool table_looks_like_credentials(const struct catalog *catalog, const struct relation *table)
{
    AUTO_ARENA struct arena arena = {0};
    bool has_secret = false;
    for (size_t i = 0; i < table->column_count; i++)
        has_secret |= column_looks_secret(catalog, table, &table->columns[i]);
    const char *name = name_words(&arena, table->name);
    /* `tokens` may be a wallet's or a language model's, and then no column looks secret. */
    bool is_ambiguous = name_ends_with(name, "token tokens") &&
                        !name_has(name, "api access auth refresh reset verification login oauth");
    return (name_ends_with(name, credential_tables) && (has_secret || !is_ambiguous)) ||
           is_login_session(&arena, catalog, table);
}

bool table_looks_like_people(const struct relation *table)
{
    AUTO_ARENA struct arena arena = {0};
    bool found = name_ends_with(name_words(&arena, table->name),
                                "user users person persons people member members customer "
                                "customers contact contacts employee employees staff admins "
                                "patient patients student students subscriber subscribers "
                                "identities");
    for (size_t i = 0; i < table->column_count; i++)
        found |= table->columns[i].type != TYPE_BOOL &&
                 name_ends_with(name_words(&arena, table->columns[i].name),
                                "email email_address username first_name last_name firstname "
                                "lastname surname given_name phone phone_number "
                                "date_of_birth birthday birthdate ssn password password_hash "
                                "password_digest");
    return found;
}
