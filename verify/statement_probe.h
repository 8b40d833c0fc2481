/*
 * Confirms one statement of a template. It does no I/O: the caller has the server parse what the
 * probe asks for, and brings back the answers, until nothing more is needed.
 */
#pragma once

#include "common/cursor.h"
#include "plan/render.h"
#include "verify/statement.h"
#include "verify/statement_fold.h"

struct probe_subject {
    const struct template *template;
    const struct template_statement *statement;
    struct template_values values;
    /* The literals in the client's text, if the template also serves texts with other ones. */
    const struct source_span *literals;
    size_t literal_count;
    struct cursor types; /* as a Parse ends; may be empty */
};

struct probe {
    enum probe_need {
        PROBE_NEEDS_NOTHING,
        PROBE_NEEDS_TYPES, /* of the parameters of `sql` */
        PROBE_NEEDS_TREE,  /* of `sql`, with parameters of `types` */
    } need;
    struct buf sql;
    LIST_OF(oid) types;
    struct verdict verdict; /* once nothing is needed */

    /* The rest is its own. */
    struct arena arena;
    struct verify_request request;
    const struct template *template; /* NULL for a bare text */
    const struct template_statement *statement;
    const struct template_step *step;
    struct buf text; /* that step, with stand-ins in its holes */
    LIST_OF(uint32_t) piece_ends;
    struct reading reading;
    struct atoms atoms;
    LIST_OF(oid) declared;
    bool serves_other_literals, is_folded;
};

/* The verdict for one tenant holds for all others of its kind. */
enum tenant_type probe_kind_of_tenant(const char *tenant);

/* The template must outlive the probe. The request's literals and text are not read. */
NEVER_NULL struct probe *probe_of_template(const struct verify_request *request,
                                           const struct probe_subject *subject);
/* For a text as the server would get it, tenants included. */
NEVER_NULL struct probe *probe_of_text(const struct verify_request *request, const char *sql,
                                       size_t length);
void probe_free(struct probe *probe);

void probe_take_types(struct probe *probe, const struct ruleset *ruleset, const oid *types,
                      size_t count);
/* Needs a stack of VERIFY_STACK_BYTES. */
void probe_take_tree(struct probe *probe, const struct ruleset *ruleset, const char *tree,
                     size_t length);

/* As render_source_position(), for an error in `sql`. `source` is the client's text. */
size_t probe_source_position(const struct probe *probe, const char *source, size_t position);
