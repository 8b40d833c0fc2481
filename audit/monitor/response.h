/* What happens when an alert is raised: the block, the record and the webhook. */
#pragma once

#include "audit/audit.h"
#include "audit/monitor/alerts.h"
#include "audit/monitor/webhook.h"

struct responder {
    const char *state_dir;
    const struct alert_options *options;
    struct audit *audit;
    struct revocations *revocations;
    struct webhook *webhook; /* started by the first alert that needs it */
};

MUST_CHECK bool responder_open(struct responder *responder, const char *state_dir,
                               const struct audit_options *options, struct error *error);
void responder_close(struct responder *responder);

/* Returns false for a repeat that changed nothing, and was therefore dropped. */
bool responder_handle(struct responder *responder, const struct alert *alert);
