/* Writes the audit log: a JSON line for each record, in separate files for each tenant. */
#pragma once

#include "audit/entry.h"
#include "audit/options.h"
#include "common/error.h"

/* A writer stays on one thread. Any number of them, in any processes, may share a state_dir. */
struct audit;

/* `source` is "proxy", "runner", "gateway" or "cli". Copies its arguments. */
MUST_CHECK struct audit *audit_open(const char *state_dir, const struct audit_options *options,
                                    const char *source, struct error *error);
/* Applies new options to the records that follow. */
void audit_configure(struct audit *audit, const struct audit_options *options);
/* Flushes first. Takes NULL. */
void audit_close(struct audit *audit);

/*
 * Both only buffer. An event has a NULL tenant unless a credential proved one. Its keys are plain
 * names other than v, time, type, tenant, source, seq and hash, which every record has.
 */
void audit_statement(struct audit *audit, const struct audit_statement *statement);
void audit_event(struct audit *audit, const char *tenant, const char *type,
                 const struct audit_field *fields, size_t field_count);

/*
 * Hands everything buffered to the kernel. On failure the records stay buffered, and the caller
 * must refuse new work until a later flush succeeds. Cheap when nothing is buffered.
 */
MUST_CHECK bool audit_flush(struct audit *audit, struct error *error);

/*
 * How long new work must wait for the budget of log bytes; 0 if it need not. Ask again within a
 * second, since the answer can shrink. Tokens for several tenants share one budget of their own.
 */
int64_t audit_wait_us(struct audit *audit, const char *const *tenants, size_t tenant_count);
/* For a process that writes only a few records: sleeps for as long as all writers' count says. */
void audit_await_budget(struct audit *audit, const char *tenant);
/* Sets disk space aside for revocations and alerts, or what they have used of it. */
void audit_keep_reserve(struct audit *audit);
