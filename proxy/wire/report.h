/* ErrorResponse and NoticeResponse. */
#pragma once

#include "plan/refusal.h"
#include "proxy/wire/encoding.h"
#include "proxy/wire/wire.h"

#define SQLSTATE_AUDIT_FAILED "58030"
#define SQLSTATE_BAD_ENCODING "22021"
#define SQLSTATE_BAD_LOGIN "28000"
#define SQLSTATE_BAD_PASSWORD "28P01"
#define SQLSTATE_CANCELLED "57014"
#define SQLSTATE_CONNECTION_FAILED "08006"
#define SQLSTATE_DUPLICATE_STATEMENT "42P05"
#define SQLSTATE_DUPLICATE_TABLE "42P07"
#define SQLSTATE_EXCLUSION "23P01"
#define SQLSTATE_FOREIGN_KEY "23503"
#define SQLSTATE_IDLE_TOO_LONG "25P03"
#define SQLSTATE_IN_FAILED_TRANSACTION "25P02"
#define SQLSTATE_NO_SUCH_STATEMENT "26000"
#define SQLSTATE_PROTOCOL "08P01"
#define SQLSTATE_SHUTDOWN "57P01"
#define SQLSTATE_TOO_MANY_CONNECTIONS "53300"
#define SQLSTATE_UNIQUE "23505"
#define SQLSTATE_UNTRANSLATABLE "22P05"

/* The rule of an error that PostgreSQL would raise too, and that is no refusal in the audit log. */
#define NO_RULE ""

#define RESULT_TYPE_CHANGED "cached plan must not change result type"

enum report_field {
    FIELD_LOCAL_SEVERITY = 'S',
    FIELD_SEVERITY = 'V',
    FIELD_SQLSTATE = 'C',
    FIELD_MESSAGE = 'M',
    FIELD_DETAIL = 'D',
    FIELD_HINT = 'H',
    FIELD_POSITION = 'P',
    FIELD_INTERNAL_POSITION = 'p',
    FIELD_INTERNAL_QUERY = 'q',
    FIELD_CONTEXT = 'W',
    FIELD_SCHEMA = 's',
    FIELD_TABLE = 't',
    FIELD_COLUMN = 'c',
    FIELD_TYPE = 'd',
    FIELD_CONSTRAINT = 'n',
    FIELD_FILE = 'F',
    FIELD_ROUTINE = 'R',
};

/* Points into the message that it was read from. A field that is absent is NULL. */
struct wire_report {
    const char *fields[128];
};

/* Fails unless it has a severity, a SQLSTATE and a message. */
MUST_CHECK bool report_read(struct cursor body, struct wire_report *report);
void report_write(struct buf *out, char type, const struct wire_report *report);
bool report_is_fatal(const struct wire_report *report);
/* Drops the fields that could quote a row of another tenant, where the rewriter says that any
 * could. */
void report_censor(struct wire_report *report);

/* `position` counts characters from 1, and is 0 for none. */
void report_refusal(struct buf *out, const char *severity, const struct refusal *refusal,
                    size_t position, const struct encoding *encoding);
