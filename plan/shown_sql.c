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

static void expand(struct buf *out, const struct shown *shown, const char *sql,
                   enum shown_detail detail)
{
    for (const char *mark; (mark = strchr(sql, '@'));) {
        buf_add(out, sql, mark - sql);
        size_t length = strspn(mark + 1, "abcdefghijklmnopqrstuvwxyz_");
        AUTO_FREE char *name = xstrndup(mark + 1, length);
        sql = mark + 1 + length;
        if (strcmp(name, "me") == 0)
            buf_printf(out, "%u::pg_catalog.oid", shown->role);
        else if (strcmp(name, "settings") == 0)
            settings_list_readable(out);
        else
            add_runs(out, shown_set(shown, name), detail);
    }
    buf_add_text(out, sql);
}

bool shown_add_relation(struct buf *out, const struct shown *shown, oid relation, uint32_t omitted,
                        enum shown_detail detail)
{
    const struct system_query *query = shown_query(shown, relation);
    if (!query)
        return false;
    if (detail == SHOWN_BY_NAME) {
        buf_printf(out, "(shown rows of %s.%s)", query->relation->schema, query->relation->name);
        return true;
    }
    for (size_t i = 0; i < query->relation->column_count; i++) {
        if (omitted & shown_column_bit(i))
            continue;
        buf_add_text(out, i ? ", " : "(SELECT ");
        expand(out, shown, query->columns[i], detail);
    }
    expand(out, shown, query->rest, detail);
    buf_add_byte(out, ')');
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
