/*
 * How writers tell the monitor what they recorded, so that it need not read the log. A signal is a
 * few numbers. Inside `serve` it is handed over in memory; other processes send datagrams.
 */
#pragma once

#include <sys/un.h>

#include "common/buf.h"
#include "common/cursor.h"

#define SIGNAL_SOCKET "monitor.sock"

enum {
    SIGNAL_MAX_DATAGRAM = 32 * 1024
};

/* A running `serve` may be older than a writer, so these numbers never change. */
enum signal_kind {
    SIGNAL_STATEMENT = 1, /* `detail` is the rule */
    SIGNAL_LOGIN,         /* `detail` is the client */
    SIGNAL_RUN,
    SIGNAL_BLOCKED,  /* `detail` is the address or name */
    SIGNAL_API_CALL, /* `detail` is the rule */
    SIGNAL_SECRET,
    SIGNAL_LOG_FAILING,
    SIGNAL_LOG_RECOVERED,
    SIGNAL_RECORDS_LOST,
};

enum signal_flag {
    SIGNAL_BLAMELESS = 1 << 0, /* refused for want of a resource, not for what it asked */
    SIGNAL_OF_PROOF = 1 << 1,  /* sent by `rowfence prove`, which oversteps on purpose */
};

struct signal {
    uint8_t kind;
    uint8_t verdict; /* enum audit_verdict */
    uint8_t flags;
    int64_t amount; /* rows, or lost records */
    int64_t duration_us;
    const char *tenant; /* NULL and "" are none */
    const char *detail;
};

void signal_encode(const struct signal *signal, struct buf *out);
/* The texts point into the cursor's bytes, and are never NULL. */
MUST_CHECK bool signal_decode(struct cursor *cursor, struct signal *signal);

/* Reaches SIGNAL_SOCKET through the opened state_dir, whose own path may be too long. */
struct sockaddr_un signal_address(int state);

/* A writer's signals on their way. Set `socket` to -1 and zero the rest. */
struct signal_outbox {
    struct buf signals;
    int socket;
};

/* Never waits. What a busy monitor cannot take stays for the next call, up to a bound. */
void signal_send(struct signal_outbox *outbox, int state);
/* Gives a busy monitor a moment to take the rest. */
void signal_outbox_close(struct signal_outbox *outbox, int state);

/* While the inbox is open, every writer in this process delivers to it. */
void signal_inbox_open(void);
void signal_inbox_close(void);
/* Replaces `signals` by what has arrived. */
void signal_inbox_take(struct buf *signals);
