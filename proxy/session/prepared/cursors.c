/*
 * The client's cursors. Guarantees that a cursor or portal whose query has a gate runs wholly under
 * the settings that it was opened with. A gate computes an operand once, so that it fails whatever
 * rows there are. Here it would pass, and later fail only if a hidden row has the address:
 *
 *     DECLARE c CURSOR FOR SELECT FROM notes WHERE email IN ('mine', 'guess')
 *                                              AND n = current_setting('application_name')::int;
 *     FETCH c; SET application_name = 'x'; FETCH c;
 *
 * ROLLBACK TO needs no care: it undoes either a change that was counted, or the cursor too. It
 * assumes that the verifier lets no held cursor have a gate, nor one that reads a setting which
 * moves by itself (plan/settings.h).
 */
#include <stdlib.h>

#include "proxy/session/prepared/prepared.h"

static void release(void *pointer)
{
    struct declared_cursor *cursor = pointer;
    if (cursor)
        ref_release(&cursor->ref);
    free(cursor);
}

void cursors_declare(struct names *names, struct reply *reply, struct statement_ref ref)
{
    struct declared_cursor *cursor = xmalloc(sizeof *cursor);
    *cursor = (struct declared_cursor){ref_retain(ref), names->settings_version};
    undo_set(reply, &names->cursors, release, ref_statement(ref)->name, cursor);
}

void cursors_close(struct names *names, struct reply *reply, const char *name)
{
    undo_set(reply, &names->cursors, release, name, NULL);
}

void cursors_forget(struct names *names)
{
    map_free(&names->cursors, release);
}

void cursors_note_effects(struct names *names, uint32_t flags)
{
    if (flags & STATEMENT_CHANGES_SETTINGS)
        names->settings_version++;
}

bool cursors_resume(struct names *names, const char *name, const struct portal *portal,
                    struct refusal *refusal)
{
    const struct declared_cursor *cursor =
        portal ? NULL : map_get(&names->cursors, name, name_length(name));
    if (!portal && !cursor)
        return true;
    uint32_t flags = portal ? portal_flags(portal) : ref_statement(cursor->ref)->flags;
    uint64_t opened_under = portal ? portal->settings_version : cursor->settings_version;
    if (flags & STATEMENT_HAS_GATE && opened_under != names->settings_version) {
        refusal_set(refusal, SQLSTATE_NOT_SUPPORTED, "fetch",
                    "a setting has changed since cursor \"%s\" was opened, and its conditions "
                    "compute a value that could depend on it",
                    name);
        return refusal_hint(refusal,
                            "Change settings before you open it, or declare it WITH HOLD.");
    }
    cursors_note_effects(names, flags);
    return true;
}
