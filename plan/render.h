/* Fills a template's holes, giving the SQL that goes to the server. */
#pragma once

#include "common/claim_list.h"
#include "plan/shown_sql.h"
#include "plan/template.h"
#include "policy/tenant.h"

struct template_values {
    const char *sql; /* the client's text */
    const char *const *tenants;
    size_t tenant_count;
    const char *prepared_name;
    uint64_t generation; /* of the rules */
    const struct shown *shown;
    enum shown_detail detail;
    struct claim_list claims;
    bool has_stand_ins; /* for the claims; such a text is only for the verifier */
};

/*
 * Appends one piece, or a whole step. Fails when a tenant is not a value of a tenant column's type.
 * A step never ends inside a comment, so a semicolon may follow it.
 */
MUST_CHECK bool render_piece(const struct template *template, const struct piece *piece,
                             const struct template_values *values, struct buf *out,
                             struct refusal *refusal);
MUST_CHECK bool render_step(const struct template *template, const struct template_step *step,
                            const struct template_values *values, struct buf *out,
                            struct refusal *refusal);

/*
 * Maps a server error's position in a rendered step to the position in the client's text. Both
 * count characters from 1; 0 means that there is none.
 */
size_t render_source_position(const struct template *template, const struct template_step *step,
                              const struct template_values *values, size_t position);
