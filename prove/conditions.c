#include "prove/conditions.h"

#include <ctype.h>

#include "common/lexer.h"

/* The name or the string that a token stands for. */
static char *token_value(struct lexeme token)
{
    char *value = xstrndup(token.text, token.length);
    bool is_quoted = token.kind == LEXEME_QUOTED_NAME || token.kind == LEXEME_STRING;
    size_t length = 0;
    for (size_t i = is_quoted; i + is_quoted < token.length; i++) {
        value[length++] = (char)(is_quoted ? token.text[i] : tolower((unsigned char)token.text[i]));
        i += is_quoted && token.text[i] == token.text[0];
    }
    value[length] = '\0';
    return value;
}

static bool token_names(struct lexeme token, const char *name)
{
    AUTO_FREE char *value = token_value(token);
    return (token.kind == LEXEME_WORD || token.kind == LEXEME_QUOTED_NAME) &&
           strcmp(value, name) == 0;
}

static struct lexeme next_token(struct lexer *lexer)
{
    struct lexeme token = lexer_next(lexer);
    while (token.kind == LEXEME_COMMENT)
        token = lexer_next(lexer);
    return token;
}

bool policy_sql_names(const char *text, const struct table_column *column)
{
    if (!text)
        return false;
    struct lexer lexer = lexer_over(text, strlen(text));
    for (struct lexeme token; (token = next_token(&lexer)).kind != LEXEME_END;)
        if (token_names(token, column->name))
            return true;
    return false;
}

const char *policy_sql(struct arena *arena, const struct table *table, const char *text,
                       const char *alias, struct claim_list claims)
{
    AUTO_BUF struct buf sql = {0};
    struct lexer lexer = lexer_over(text, strlen(text));
    const char *copied_to = text;
    for (struct lexeme token; (token = next_token(&lexer)).kind != LEXEME_END;) {
        if (token.text != copied_to)
            buf_add_byte(&sql, ' ');
        struct lexer ahead = lexer;
        struct lexeme second = next_token(&ahead);
        struct lexeme third = next_token(&ahead);
        bool names_table = false;
        for (const struct table *named = table; named; named = named->inherits)
            names_table |= token_names(token, named->name);

        if (lexeme_is(token, "claim") && lexeme_is(second, "(") && third.kind == LEXEME_STRING &&
            lexeme_is(next_token(&ahead), ")")) {
            AUTO_FREE char *name = token_value(third);
            buf_printf(&sql, "(%s::text)", sql_quoted(arena, claim_list_get(claims, name)));
            lexer = ahead;
        } else if (names_table && lexeme_is(second, ".")) {
            buf_add_text(&sql, alias);
        } else {
            buf_add(&sql, token.text, token.length);
        }
        copied_to = lexer.next;
    }
    return arena_printf(arena, "(%s)", buf_text(&sql));
}

/* Which rows a condition picks. Whatever it may not ask is taken in the row's favour. */
struct question {
    struct arena *arena;
    const struct schema *schema;
    struct claim_list claims;
    const char *test;        /* what follows a tenant column */
    bool for_writing;        /* without the rows that may only be read */
    bool unnarrowed;         /* as if there were no `visible_when` */
    bool on_copy;            /* where no concealed column has its stored value */
    bool without_policy_sql; /* for a connection that may not run the operator's functions */
};

static const char *alias_at(const struct question *question, size_t depth)
{
    return depth ? arena_printf(question->arena, "t%zu", depth) : "t";
}

static bool may_read(const struct question *question, struct columns columns)
{
    for (size_t i = 0; question->on_copy && i < columns.count; i++)
        if (column_is_concealed(columns.items[i]))
            return false;
    return true;
}

static const char *ask(const struct question *question, const struct table *table, const char *text,
                       size_t depth, const char *otherwise)
{
    struct columns named = {0};
    for (size_t i = 0; i < table->columns.count; i++)
        if (policy_sql_names(text, table->columns.items[i]))
            LIST_ADD(question->arena, named, table->columns.items[i]);
    if (question->without_policy_sql || !may_read(question, named))
        return otherwise;
    return policy_sql(question->arena, table, text, alias_at(question, depth), question->claims);
}

static const char *condition(const struct question *question, const struct table *table,
                             size_t depth);

/* That a row of `other`, which meets its own condition, has `theirs` equal to this row's `ours`. */
static const char *linked(const struct question *question, struct columns ours,
                          const struct table *other, struct columns theirs, size_t depth)
{
    const char *sql = table_is_tenants(other) ? condition(question, other, depth + 1) : NULL;
    if (sql && !(may_read(question, ours) && may_read(question, theirs)))
        return "true";
    for (size_t i = 0; sql && i < ours.count; i++)
        sql =
            arena_printf(question->arena, "t%zu.%s = %s.%s AND %s", depth + 1, theirs.items[i]->sql,
                         alias_at(question, depth), ours.items[i]->sql, sql);
    return sql ? arena_printf(question->arena, "EXISTS (SELECT FROM %s t%zu WHERE %s)", other->sql,
                              depth + 1, sql)
               : NULL;
}

static const char *referenced(const struct question *question, const struct table *table,
                              size_t depth)
{
    const char *sql = "false";
    for (size_t i = 0; sql && !question->for_writing && i < table->referrers.count; i++) {
        const struct reference *key = table->referrers.items[i];
        const char *one = linked(question, key->parent_columns, key->child, key->columns, depth);
        sql = one && i ? arena_printf(question->arena, "(%s OR %s)", sql, one) : one;
    }
    return sql;
}

static const char *owned(const struct question *question, const struct table *table, size_t depth)
{
    switch (table->ownership) {
    case OWNED_BY_COLUMN:
        return may_read(question, table->owner)
                   ? arena_printf(question->arena, "%s.%s%s", alias_at(question, depth),
                                  table->owner.items[0]->sql, question->test)
                   : "true";
    case OWNED_THROUGH:
        return linked(question, table->owner, table->through->parent,
                      table->through->parent_columns, depth);
    case OWNED_BY_REFERRERS:
        return referenced(question, table, depth);
    case OWNED_BY_ALL:
    case OWNED_AS_VIEW:
        return question->for_writing ? "false" : "true";
    case OWNED_BY_NO_ONE:
        break;
    }
    return "false";
}

/* The table goes by `t` at depth 0, and those that it depends on by `t1`, `t2` and so on. */
static const char *condition(const struct question *question, const struct table *table,
                             size_t depth)
{
    struct arena *arena = question->arena;
    const char *sql = depth > question->schema->tables.count ? NULL : owned(question, table, depth);
    if (sql && table->shared_when && question->for_writing)
        sql = arena_printf(arena, "(%s AND %s IS NOT TRUE)", sql,
                           ask(question, table, table->shared_when, depth, "false"));
    else if (sql && table->shared_when)
        sql = arena_printf(arena, "(%s OR %s IS TRUE)", sql,
                           ask(question, table, table->shared_when, depth, "true"));
    /* The expression may fail on another tenant's row. */
    if (sql && table->visible_when && !question->unnarrowed)
        sql = arena_printf(arena, "CASE WHEN %s THEN %s IS TRUE ELSE false END", sql,
                           ask(question, table, table->visible_when, depth, "true"));
    return sql;
}

bool conditions_write(struct arena *arena, struct schema *schema,
                      const struct prove_options *options, struct error *error)
{
    const char *test = arena_printf(arena, " = %s", sql_quoted(arena, options->tenant));
    const struct question visible = {arena, schema, options->claims, .test = test};
    struct question unnarrowed = visible;
    struct question writable = visible;
    struct question writable_on_copy = visible;
    struct question read_back = visible;
    unnarrowed.unnarrowed = true;
    writable.for_writing = true;
    writable_on_copy.for_writing = writable_on_copy.on_copy = true;
    read_back.on_copy = read_back.without_policy_sql = true;

    for (size_t i = 0; i < schema->tables.count; i++) {
        struct table *table = schema->tables.items[i];
        table->rows.visible = condition(&visible, table, 0);
        if (!table->rows.visible)
            return error_set(error, "%s: the rule of %s never reaches a tenant column",
                             options->policy->file, table->sql);
        table->rows.unnarrowed = condition(&unnarrowed, table, 0);
        table->rows.writable = condition(&writable, table, 0);
        table->rows.writable_on_copy = condition(&writable_on_copy, table, 0);
        table->rows.read_back = condition(&read_back, table, 0);
    }
    return true;
}

void conditions_sample(struct arena *arena, struct schema *schema,
                       const struct prove_options *options, const char *tenants)
{
    /* As text, because the tenant columns of two tables may differ in type. */
    const struct question sampled = {arena, schema, options->claims,
                                     arena_printf(arena, "::text IN (%s)", tenants),
                                     .unnarrowed = true};
    for (size_t i = 0; i < schema->tables.count; i++)
        schema->tables.items[i]->rows.sampled = condition(&sampled, schema->tables.items[i], 0);
}
