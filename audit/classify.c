#include "audit/classify.h"

#include <string.h>

#include "audit/format.h"

/* Whether a refusal is down to a shortage or an outage rather than to what the tenant asked. */
static bool is_blameless(const char *sqlstate, int64_t http_status)
{
    /* Connection, aborted transaction, resources, operator intervention, system and internal. */
    static const char *const prefixes[] = {"08", "25P02", "53", "57", "58", "XX"};
    for (size_t i = 0; sqlstate && i < COUNT_OF(prefixes); i++) {
        if (strncmp(sqlstate, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    }
    return http_status == 429 || http_status >= 500;
}

struct signal classify_statement(const struct audit_statement *statement)
{
    bool refused = statement->verdict == AUDIT_REFUSED;
    return (struct signal){
        .kind = SIGNAL_STATEMENT,
        .verdict = statement->verdict,
        .flags = (refused && is_blameless(statement->sqlstate, 0) ? SIGNAL_BLAMELESS : 0) |
                 (classify_is_proof(statement->run) ? SIGNAL_OF_PROOF : 0),
        .amount = statement->rows,
        .duration_us = statement->duration_us,
        .detail = statement->rule,
    };
}

struct event {
    const struct audit_field *fields;
    size_t count;
};

static const char *text_of(struct event event, const char *key)
{
    for (size_t i = 0; i < event.count; i++) {
        const struct audit_field *field = &event.fields[i];
        if (field->type == AUDIT_FIELD_TEXT && field->text && strcmp(field->key, key) == 0)
            return field->text;
    }
    return "";
}

static int64_t number_of(struct event event, const char *key)
{
    for (size_t i = 0; i < event.count; i++) {
        if (event.fields[i].type == AUDIT_FIELD_NUMBER && strcmp(event.fields[i].key, key) == 0)
            return event.fields[i].number;
    }
    return 0;
}

static enum audit_verdict verdict_of(struct event event)
{
    for (enum audit_verdict verdict = 0; verdict <= AUDIT_REFUSED; verdict++) {
        if (strcmp(text_of(event, "verdict"), audit_verdict_names[verdict]) == 0)
            return verdict;
    }
    return AUDIT_OK;
}

struct signal classify_event(const char *type, const struct audit_field *fields, size_t count)
{
    struct event event = {fields, count};
    struct signal signal = {.verdict = verdict_of(event)};
    if (is_blameless(text_of(event, "sqlstate"), number_of(event, "status")))
        signal.flags = SIGNAL_BLAMELESS;

    if (strcmp(type, "login") == 0) {
        signal.kind = SIGNAL_LOGIN;
        signal.detail = text_of(event, "client");
    } else if (strcmp(type, "run") == 0 && strcmp(text_of(event, "event"), "start") == 0) {
        signal.kind = SIGNAL_RUN;
    } else if (strcmp(type, "blocked") == 0) {
        signal.kind = SIGNAL_BLOCKED;
        signal.detail = text_of(event, *text_of(event, "name") ? "name" : "address");
    } else if (strcmp(type, "api") == 0 && signal.verdict != AUDIT_SENT) {
        signal.kind = SIGNAL_API_CALL;
        signal.detail = text_of(event, "rule");
    } else if (strcmp(type, "secret") == 0) {
        signal.kind = SIGNAL_SECRET;
    }
    return signal;
}
