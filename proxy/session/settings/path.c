/*
 * The session's search_path. Unlike other settings it is needed before the server can be asked, to
 * plan the next statement, so here SET and its undoing are imitated within a transaction. A wrong
 * guess can pick the wrong one of two allowed tables, but never an unfiltered one.
 */
#include <stdlib.h>

#include "proxy/session/internal.h"

enum {
    MAX_MARKS = 1000
};

/* The start of a transaction, or a savepoint, since the path first changed. */
struct path_mark {
    struct path_mark *outer;
    size_t depth;
    char *savepoint;
    char *in_effect;
    char *lasting;
};

void path_use(struct session *session, const char *path)
{
    struct settings *settings = &session->settings;
    if (strcmp(path, session->host->ruleset(session->context)->search_path) == 0)
        path = NULL;
    if (path && settings->search_path ? strcmp(path, settings->search_path) == 0
                                      : path == settings->search_path)
        return;
    free(settings->search_path);
    settings->search_path = path ? xstrdup(path) : NULL;
    session->epoch++;
}

const char *path_in_effect(const struct session *session)
{
    const char *path = session->settings.search_path;
    return path ? path : session->host->ruleset(session->context)->search_path;
}

static void set_lasting(struct settings *settings, const char *path)
{
    char *copy = xstrdup(path);
    free(settings->lasting_path);
    settings->lasting_path = copy;
}

static void push(struct session *session, const char *savepoint)
{
    struct settings *settings = &session->settings;
    struct path_mark *outer = settings->path_marks;
    if (outer && outer->depth == MAX_MARKS)
        return;
    settings->path_marks = xmalloc(sizeof *outer);
    *settings->path_marks =
        (struct path_mark){outer, outer ? outer->depth + 1 : 0, xstrndup(savepoint, NAME_SIZE),
                           xstrdup(path_in_effect(session)), xstrdup(settings->lasting_path)};
}

static void pop(struct settings *settings)
{
    struct path_mark *mark = settings->path_marks;
    settings->path_marks = mark->outer;
    free(mark->savepoint);
    free(mark->in_effect);
    free(mark->lasting);
    free(mark);
}

/* The outermost mark stands for every savepoint that is older than the first change. */
static const struct path_mark *unwind(struct settings *settings, const char *savepoint)
{
    while (settings->path_marks->outer && strcmp(settings->path_marks->savepoint, savepoint) != 0)
        pop(settings);
    return settings->path_marks;
}

void path_forget(struct settings *settings)
{
    while (settings->path_marks)
        pop(settings);
    free(settings->lasting_path);
    settings->lasting_path = NULL;
}

void path_change(struct session *session, const char *path, bool local)
{
    struct settings *settings = &session->settings;
    if (!settings->path_marks) {
        set_lasting(settings, path_in_effect(session));
        push(session, "");
    }
    if (!local)
        set_lasting(settings, path);
    path_use(session, path);
}

void path_note_statement(struct session *session, const struct template_statement *statement)
{
    struct settings *settings = &session->settings;
    uint32_t kind = statement->kind;
    if (!settings->path_marks)
        return;
    if (kind == STATEMENT_SAVEPOINT) {
        push(session, statement->name);
    } else if (kind == STATEMENT_RELEASE) {
        if (unwind(settings, statement->name)->outer)
            pop(settings);
    } else if (kind == STATEMENT_COMMIT && session->status != STATUS_FAILED) {
        AUTO_FREE char *lasting = xstrdup(settings->lasting_path);
        path_forget(settings);
        path_use(session, lasting);
    } else if (kind == STATEMENT_COMMIT || kind == STATEMENT_ROLLBACK ||
               kind == STATEMENT_ROLLBACK_TO) {
        const struct path_mark *mark =
            unwind(settings, kind == STATEMENT_ROLLBACK_TO ? statement->name : "");
        set_lasting(settings, mark->lasting);
        path_use(session, mark->in_effect);
    }
}

void path_end_transaction(struct session *session)
{
    path_forget(&session->settings);
    path_use(session, pairs_get(&session->settings.current, "search_path", ""));
}
