/*
 * rowfence-planner as an attacker who had taken it over would have it. It rewrites as usual, but
 * for
 *
 *     "KIND|FLAGS|NAME|VALUE|STEP|STEP" rest
 *
 * it returns just that template, and says that it holds for any literals. The second step may be
 * left out. In a step, @ is the tenant as an integer and ~ as text, # is the client's `rest`, % the
 * prepared name, and ^ and & are the staging table and its rows for the table whose oid follows.
 */
#include <stdlib.h>
#include <string.h>

#include "common/arena.h"
#include "rewrite/rewrite.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
struct template *__real_rewriter_rewrite(struct rewriter *, const struct rewrite_request *);
struct template *__wrap_rewriter_rewrite(struct rewriter *, const struct rewrite_request *);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static struct piece next_piece(const char *added, char **at, struct piece rest)
{
    char *start = (*at)++;
    switch (*start) {
    case '@':
    case '~':
        return (struct piece){PIECE_TENANT, *start == '@' ? TENANT_INT : TENANT_TEXT, 0};
    case '#':
        return rest;
    case '%':
        return (struct piece){PIECE_PREPARED_NAME, 0, 0};
    case '^':
    case '&':
        return (struct piece){*start == '^' ? PIECE_STAGING_TABLE : PIECE_STAGED_ROWS,
                              (uint32_t)strtoul(*at, at, 10), 0};
    default:
        *at += strcspn(*at, "@~#%^&");
        return (struct piece){PIECE_ADDED, (uint32_t)(start - added), (uint32_t)(*at - start)};
    }
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
struct template *__wrap_rewriter_rewrite(struct rewriter *rewriter,
                                         const struct rewrite_request *request)
{
    AUTO_ARENA struct arena arena = {0};
    const char *sql = arena_copy(&arena, request->sql, request->length);
    const char *end = *sql == '"' ? strchr(sql + 1, '"') : NULL;
    if (!end)
        return __real_rewriter_rewrite(rewriter, request);

    uint32_t rest = (uint32_t)(end + 1 + strspn(end + 1, " ") - sql);
    struct piece source = {PIECE_SOURCE, rest, (uint32_t)request->length - rest};
    const char *added = arena_copy(&arena, sql, (size_t)(end - sql));
    char *const copy = arena_strdup(&arena, added);
    char *fields = copy + 1;
    struct template_statement statement = {.source_end = (uint32_t)request->length, .tables = ""};
    statement.kind = (uint32_t)strtoul(strsep(&fields, "|"), NULL, 10);
    statement.flags = (uint32_t)strtoul(strsep(&fields, "|"), NULL, 10);
    statement.name = strsep(&fields, "|");
    statement.value = strsep(&fields, "|");

    LIST_OF(struct piece) pieces = {0};
    for (char *at; statement.step_count < MAX_STEPS && (at = strsep(&fields, "|"));) {
        struct template_step *step = &statement.steps[statement.step_count];
        step->role = statement.step_count++ ? STEP_COUNTED : STEP_MAIN;
        step->first_piece = (uint32_t)pieces.count;
        for (; *at; step->piece_count++)
            LIST_ADD(&arena, pieces, next_piece(copy, &at, source));
    }
    return template_copy(&(struct template){&statement, 1, pieces.items, pieces.count,
                                            .added = added, .added_length = strlen(added)});
}
