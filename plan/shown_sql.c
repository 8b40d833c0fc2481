#include "plan/shown_sql.h"

#include <string.h>

#include "plan/settings.h"

/* For width_bucket(). A binary search costs the planner nothing, unlike `= ANY` of a long list. */
static void add_runs(struct buf *out, const struct shown_set *set, enum shown_detail detail)
{
    buf_add_text(out, "'{");
    if (detail == SHOWN_IN_FULL)
        buf_add_text(out, set->runs);
    else
        buf_printf(out, "0,%u", set->floor);
    buf_add_text(out, "}'::pg_catalog.oid[]");
}

bool shown_add_relation(struct buf *out, const struct shown *shown, oid relation,
                        enum shown_detail detail)
{
    const char *query = shown_query(shown, relation);
    if (!query)
        return false;
    if (detail == SHOWN_BY_NAME) {
        const struct relation *entry = catalog_relation_by_id(shown->catalog, relation);
        buf_printf(out, "(shown rows of %s.%s)", entry->schema, entry->name);
        return true;
    }
    buf_add_byte(out, '(');
    for (const char *mark; (mark = strchr(query, '@'));) {
        buf_add(out, query, mark - query);
        size_t length = strspn(mark + 1, "abcdefghijklmnopqrstuvwxyz_");
        AUTO_FREE char *name = xstrndup(mark + 1, length);
        query = mark + 1 + length;
        if (strcmp(name, "me") == 0)
            buf_printf(out, "%u::pg_catalog.oid", shown->role);
        else if (strcmp(name, "settings") == 0)
            settings_list_readable(out);
        else
            add_runs(out, shown_set(shown, name), detail);
    }
    buf_printf(out, "%s)", query);
    return true;
}

void shown_add_path(struct buf *out, const struct shown_set *set, enum shown_detail detail)
{
    if (detail == SHOWN_BY_NAME) {
        buf_printf(out, "(shown members of %s)", set->name);
        return;
    }
    /* A negative number would be cast to a large oid. */
    buf_printf(out, "'$ ? (@ >= 0 && @ < %u || @ == $%s[@ %% %zu][*])', '{\"%s\":", set->floor,
               set->name, detail == SHOWN_IN_FULL ? set->bucket_count : 1, set->name);
    buf_add_text(out, detail == SHOWN_IN_FULL ? set->table : "[[]]");
    buf_add_text(out, "}'");
}
