#include "plan/render.h"

#include <string.h>

#include "common/quote.h"
#include "common/utf8.h"
#include "plan/staging.h"
#include "policy/claim.h"

static bool refuse_tenant(const char *tenant, const struct piece *piece, struct refusal *refusal)
{
    refusal_set(refusal, SQLSTATE_NOT_ALLOWED, "tenant-type",
                "tenant \"%s\" does not fit a tenant column of type %s", tenant,
                tenant_type_name(piece->offset));
    if (piece->offset == TENANT_TEXT)
        return refusal_hint(refusal, "The column holds at most %u characters.", piece->length);
    if (piece->offset == TENANT_UUID)
        return refusal_hint(refusal, "Issue the token for a UUID in lower case, with its hyphens.");
    return refusal_hint(refusal, "Issue the token for a number in the column's range, without a "
                                 "plus sign or leading zeroes.");
}

static bool render_tenants(const struct piece *piece, const struct template_values *values,
                           struct buf *out, struct refusal *refusal)
{
    for (size_t i = 0; i < values->tenant_count; i++) {
        if (!tenant_fits(values->tenants[i], piece->offset, piece->length))
            return refuse_tenant(values->tenants[i], piece, refusal);
        if (i)
            buf_add_text(out, ", ");
        tenant_add_literal(out, values->tenants[i], piece->offset);
    }
    return true;
}

static bool render_shown(const struct piece *piece, const struct template_values *values,
                         struct buf *out, struct refusal *refusal)
{
    const struct shown *shown = values->shown;
    if (shown && piece->kind == PIECE_SHOWN_SET && piece->offset < shown->sets.count) {
        shown_add_path(out, &shown->sets.items[piece->offset], values->detail);
        return true;
    }
    return (shown && piece->kind == PIECE_CATALOG &&
            shown_add_relation(out, shown, piece->offset, piece->length, values->detail)) ||
           refusal_set(refusal, SQLSTATE_NOT_ALLOWED, "catalog", "permission denied for a catalog");
}

bool render_piece(const struct template *template, const struct piece *piece,
                  const struct template_values *values, struct buf *out, struct refusal *refusal)
{
    switch (piece->kind) {
    case PIECE_SOURCE:
        buf_add(out, values->sql + piece->offset, piece->length);
        return true;
    case PIECE_ADDED:
        buf_add(out, template->added + piece->offset, piece->length);
        return true;
    case PIECE_CLAIM: {
        AUTO_FREE char *name = xstrndup(template->added + piece->offset, piece->length);
        claim_add_literal(out, values->has_stand_ins ? NULL : &values->claims, name);
        return true;
    }
    case PIECE_TENANT:
        return render_tenants(piece, values, out, refusal);
    case PIECE_STAGING_TABLE:
        staging_add_name(out, piece->offset, values->generation);
        return true;
    case PIECE_STAGED_ROWS:
        staging_add_rows(out, piece->offset, values->generation);
        return true;
    case PIECE_CATALOG:
    case PIECE_SHOWN_SET:
        return render_shown(piece, values, out, refusal);
    default:
        quote_identifier(out, values->prepared_name ? values->prepared_name : "");
        return true;
    }
}

bool render_step(const struct template *template, const struct template_step *step,
                 const struct template_values *values, struct buf *out, struct refusal *refusal)
{
    for (uint32_t i = 0; i < step->piece_count; i++) {
        if (!render_piece(template, &template->pieces[step->first_piece + i], values, out, refusal))
            return false;
    }
    return true;
}

size_t render_source_position(const struct template *template, const struct template_step *step,
                              const struct template_values *values, size_t position)
{
    if (!position)
        return 0;
    AUTO_BUF struct buf text = {0};
    struct refusal unused;
    size_t characters = position - 1;
    bool passed = false;
    size_t source_end = 0;

    /* A position in added text moves on to the client's text that it was put in front of. */
    for (uint32_t i = 0; i < step->piece_count; i++) {
        const struct piece *piece = &template->pieces[step->first_piece + i];
        buf_truncate(&text, 0);
        if (!render_piece(template, piece, values, &text, &unused))
            return 0;
        size_t count = utf8_count(buf_text(&text), text.length);
        if (piece->kind == PIECE_SOURCE) {
            if (passed || characters < count)
                return utf8_count(values->sql, piece->offset) + (passed ? 0 : characters) + 1;
            source_end = piece->offset + piece->length;
        }
        if (characters < count)
            passed = true;
        else
            characters -= count;
    }
    return source_end ? utf8_count(values->sql, source_end) + 1 : 0;
}
