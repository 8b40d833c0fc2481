/* What the verifier is asked, and what it answers. */
#pragma once

#include "plan/template.h"
#include "policy/ruleset.h"

/* A set of the client's literals has a bit for each. A text with more than 64 has only this one. */
#define ALL_LITERALS UINT64_MAX

/* A literal of the client's, which may have another value the next time that the text is used. */
struct literal {
    uint32_t start; /* in bytes: its token, or the first minus sign that could be part of it */
    uint32_t token;
    uint32_t source; /* the same for each copy of one literal */
    uint64_t twins;  /* the set of it, and of those that are spelt alike */
};

struct verify_request {
    const struct ruleset *ruleset;
    /* What the server parsed, in UTF-8. Its catalogs may be SHOWN_WITHOUT_MEMBERS. */
    const char *sql;
    uint32_t lock_timeout_ms, statement_timeout_ms; /* the most that a client may set, or 0 */
    /* As they are in the text. For a template they are random, so no rewriter can know them. */
    const char *const *tenants;
    size_t tenant_count;
    bool may_write;
    const struct literal *literals; /* in the order of the text */
    size_t literal_count;
};

/* For plan/settings.h. */
static inline struct rewrite_request verify_limits(const struct verify_request *request)
{
    return (struct rewrite_request){.may_write = request->may_write,
                                    .lock_timeout_ms = request->lock_timeout_ms,
                                    .statement_timeout_ms = request->statement_timeout_ms};
}

struct verdict {
    bool is_confirmed;
    /* It holds for any values of the others. These gave a position or a type, or were read. */
    uint64_t fixed_literals;
    bool means_denied_operator; /* as the client wrote it, so the rejection is no fault of ours */
    bool outruns_rules; /* the server has seen a migration that they have not; no fault either */
    bool writes;
    bool runs_code;   /* a write can set off a trigger, a rule or one of the database's functions */
    uint32_t flags;   /* of enum statement_flag: what the tree shows that it does */
    char reason[256]; /* of a rejection; it may name what is out of reach */
};
