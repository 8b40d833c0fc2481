/* One function for each message of the client, and for each answer of the server. */
#pragma once

#include "proxy/session/execution/execution.h"
#include "proxy/session/handlers/keys.h"

struct handlers {
    struct frontend *frontend;
    struct reply_queue *queue;
    struct settings *settings;
    struct names *names;
    struct executor *executor;
    struct refusal *rejection; /* of the message that waits */
    size_t reserved;           /* in the tenant's memory, for the long message that is arriving */
    size_t incoming;           /* what is left of a client's message that is not kept whole */
    bool incoming_is_copied;
    bool batch_finished;    /* and the connection has not yet been offered back */
    unsigned interruptions; /* of the proxy's own queries, in a row */
};

/* lookup.c */
struct lookup {
    uint64_t checksum;        /* of its shape, or 0 when the Query is no lookup */
    struct query_text *query; /* with $n for its keys, when it is to run prepared */
    struct buf *shape;
    struct keys keys;
};

/* lookup.c */
enum outcome lookup_consider(struct settings *settings, const struct query_text *query,
                             struct lookup *lookup);
void lookup_note_success(struct frontend *frontend, uint64_t checksum);
void lookup_send(struct executor *executor, struct query_text *query, const struct lookup *lookup);

/* query.c */
enum outcome take_query(struct executor *executor, struct cursor body);

/* extended.c */
enum outcome take_parse(struct executor *executor, struct cursor body);
enum outcome take_bind(struct executor *executor, struct cursor body);
enum outcome take_describe(struct executor *executor, struct cursor body);
enum outcome take_execute(struct executor *executor, struct cursor body);
enum outcome take_close(struct executor *executor, struct cursor body);

/* dispatch.c */
void dispatch_forget_message(struct handlers *handlers);
/* Takes what it can of the client's next message. Returns whether anything happened. */
bool dispatch_next(struct handlers *handlers);

/* censor.c */
/* Takes out what the client may not learn. False when it is to get nothing of a notice. */
MUST_CHECK bool censor_report(const struct frontend *frontend, char type,
                              struct wire_report *report);

/* errors.c */
void errors_take(struct handlers *handlers, const struct message *message);

/* replies.c */
void replies_take(struct handlers *handlers);
