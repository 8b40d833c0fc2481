/* What a writer gives to the log: a statement, or the fields of an event. */
#pragma once

#include "common/base.h"

struct audit_span {
    uint32_t offset;
    uint32_t length;
};

struct audit_parameter {
    const char *bytes; /* NULL for SQL NULL */
    size_t length;
    bool binary;
};

enum audit_verdict {
    AUDIT_SENT, /* a write that is about to go to the server; its outcome is a second record */
    AUDIT_OK,
    AUDIT_FAILED, /* the server raised an error */
    AUDIT_REFUSED,
};

/* Strings may be NULL, and need not be valid UTF-8. */
struct audit_statement {
    const char *const *tenants; /* each gets the record */
    size_t tenant_count;
    const char *token;
    const char *subject;
    const char *run;
    const char *client;
    const char *sql;
    size_t sql_length;
    const char *rewritten;
    size_t rewritten_length;
    const struct audit_span *added; /* the parts of `rewritten` that are not the client's */
    size_t added_count;
    const char *tables;                       /* as in name_list.h */
    const struct audit_parameter *parameters; /* logged only when the options say so */
    size_t parameter_count;
    enum audit_verdict verdict;
    bool was_announced; /* a record of it as AUDIT_SENT came before this one */
    const char *rule;
    const char *reason;
    const char *sqlstate;
    int64_t rows; /* -1 when there is no count */
    int64_t duration_us;
};

struct audit_field {
    const char *key;
    enum {
        AUDIT_FIELD_TEXT,
        AUDIT_FIELD_BYTES,
        AUDIT_FIELD_NUMBER,
        AUDIT_FIELD_FLAG
    } type;
    const char *text; /* a NULL text leaves the field out */
    int64_t number;   /* for bytes, their length */
};

#define AUDIT_TEXT(key, text) ((struct audit_field){key, AUDIT_FIELD_TEXT, text, 0})
#define AUDIT_BYTES(key, bytes, length) \
    ((struct audit_field){key, AUDIT_FIELD_BYTES, bytes, length})
#define AUDIT_NUMBER(key, number) ((struct audit_field){key, AUDIT_FIELD_NUMBER, NULL, number})
#define AUDIT_FLAG(key, flag) ((struct audit_field){key, AUDIT_FIELD_FLAG, NULL, flag})
