#include "proxy/wire/report.h"

#include "common/arena.h"

bool report_read(struct cursor body, struct wire_report *report)
{
    *report = (struct wire_report){0};
    for (uint8_t code; (code = cursor_u8(&body));) {
        const char *value = cursor_text(&body);
        if (code < COUNT_OF(report->fields))
            report->fields[code] = value;
    }
    const char *const *fields = report->fields;
    return cursor_done(&body) && fields[FIELD_SEVERITY] && fields[FIELD_SQLSTATE] &&
           fields[FIELD_MESSAGE];
}

void report_write(struct buf *out, char type, const struct wire_report *report)
{
    /* PostgreSQL's own order. A field that a later version adds is not known to be harmless. */
    static const char order[] = "SVCMDHWstcdnPpqFLR";
    size_t mark = wire_begin(out, type);
    for (const char *code = order; *code; code++) {
        const char *value = report->fields[(uint8_t)*code];
        if (value) {
            buf_add_byte(out, *code);
            wire_add_text(out, value);
        }
    }
    buf_add_byte(out, '\0');
    wire_end(out, mark);
}

bool report_is_fatal(const struct wire_report *report)
{
    const char *severity = report->fields[FIELD_SEVERITY];
    return strcmp(severity, "FATAL") == 0 || strcmp(severity, "PANIC") == 0;
}

void report_censor(struct wire_report *report)
{
    const char **fields = report->fields;
    if (!server_error_may_quote_others(fields[FIELD_SQLSTATE], fields[FIELD_CONTEXT]))
        return;
    fields[FIELD_DETAIL] = fields[FIELD_HINT] = fields[FIELD_CONTEXT] = NULL;
    fields[FIELD_INTERNAL_QUERY] = fields[FIELD_INTERNAL_POSITION] = NULL;
}

/* NULL for an empty text. */
static const char *encoded(struct arena *arena, const struct encoding *encoding, const char *text)
{
    AUTO_BUF struct buf converted = {0};
    encoding_from_utf8(encoding, text, strlen(text), &converted);
    return converted.length ? arena_strdup(arena, converted.data) : NULL;
}

void report_refusal(struct buf *out, const char *severity, const struct refusal *refusal,
                    size_t position, const struct encoding *encoding)
{
    AUTO_ARENA struct arena arena = {0};
    struct wire_report report = {0};
    report.fields[FIELD_LOCAL_SEVERITY] = report.fields[FIELD_SEVERITY] = severity;
    report.fields[FIELD_SQLSTATE] = refusal->sqlstate;
    /* Many drivers pass on only the message. A constraint's stays as the server words it. */
    const char *message = *refusal->hint && !*refusal->constraint
                              ? arena_printf(&arena, "%s. %s", refusal->message, refusal->hint)
                              : refusal->message;
    report.fields[FIELD_MESSAGE] = encoded(&arena, encoding, message);
    report.fields[FIELD_HINT] = encoded(&arena, encoding, refusal->hint);
    report.fields[FIELD_TABLE] = encoded(&arena, encoding, refusal->table);
    report.fields[FIELD_CONSTRAINT] = encoded(&arena, encoding, refusal->constraint);
    report.fields[FIELD_POSITION] = position ? arena_printf(&arena, "%zu", position) : NULL;
    /* JDBC and asyncpg know by this name that they should prepare the statement again. */
    if (strcmp(refusal->message, RESULT_TYPE_CHANGED) == 0)
        report.fields[FIELD_ROUTINE] = "RevalidateCachedQuery";
    report_write(out, WIRE_ERROR, &report);
}
