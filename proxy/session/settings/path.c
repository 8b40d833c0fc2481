/*
 * The session's search_path. Unlike other settings it is needed before the server can be asked, to
 * rewrite the next statement, so here SET and its undoing are imitated within a transaction. A
 * wrong guess can pick the wrong one of two allowed tables, but never an unfiltered one: where the
 * guess could be wrong, no verdict of the verifier's is kept or used again.
 */
#include <stdlib.h>

#include "proxy/session/settings/settings.h"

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

void path_use(struct frontend *frontend, const char *path)
{
    if (strcmp(path, frontend_rules(frontend)->ruleset->search_path) == 0)
        path = NULL;
    if (path && frontend->search_path ? strcmp(path, frontend->search_path) == 0
                                      : path == frontend->search_path)
        return;
    free(frontend->search_path);
    frontend->search_path = path ? xstrdup(path) : NULL;
    frontend->epoch++;
}

const char *path_in_effect(const struct frontend *frontend)
{
    const char *path = frontend->search_path;
    return path ? path : frontend_rules(frontend)->ruleset->search_path;
}

static void set_lasting(struct settings *settings, const char *path)
{
    char *copy = xstrdup(path);
    free(settings->lasting_path);
    settings->lasting_path = copy;
}

static void push(struct settings *settings, const char *savepoint)
{
    struct path_mark *outer = settings->path_marks;
    if (outer && outer->depth == MAX_MARKS)
        return;
    settings->path_marks = xmalloc(sizeof *outer);
    *settings->path_marks = (struct path_mark){
        outer, outer ? outer->depth + 1 : 0, xstrndup(savepoint, NAME_SIZE),
        xstrdup(path_in_effect(settings->frontend)), xstrdup(settings->lasting_path)};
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

void path_change(struct settings *settings, const char *path, bool local)
{
    if (!settings->path_marks) {
        set_lasting(settings, path_in_effect(settings->frontend));
        push(settings, "");
    }
    if (!local)
        set_lasting(settings, path);
    path_use(settings->frontend, path);
}

void path_note_statement(struct settings *settings, const struct template_statement *statement)
{
    uint32_t kind = statement->kind;
    if (!settings->path_marks)
        return;
    /* It may yet be skipped, or undo a change that was. */
    settings->path_is_guessed |=
        kind == STATEMENT_COMMIT || kind == STATEMENT_ROLLBACK || kind == STATEMENT_ROLLBACK_TO;
    if (kind == STATEMENT_SAVEPOINT) {
        push(settings, statement->name);
    } else if (kind == STATEMENT_RELEASE) {
        if (unwind(settings, statement->name)->outer)
            pop(settings);
    } else if (kind == STATEMENT_COMMIT && settings->queue->status != STATUS_FAILED) {
        AUTO_FREE char *lasting = xstrdup(settings->lasting_path);
        path_forget(settings);
        path_use(settings->frontend, lasting);
    } else if (kind == STATEMENT_COMMIT || kind == STATEMENT_ROLLBACK ||
               kind == STATEMENT_ROLLBACK_TO) {
        const struct path_mark *mark =
            unwind(settings, kind == STATEMENT_ROLLBACK_TO ? statement->name : "");
        set_lasting(settings, mark->lasting);
        path_use(settings->frontend, mark->in_effect);
    }
}

void path_end_transaction(struct settings *settings)
{
    path_forget(settings);
    path_use(settings->frontend, pairs_get(&settings->current, "search_path", ""));
}
