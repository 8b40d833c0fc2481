/*
 * Guarantees that a text is one statement, of a listed kind, and that whatever in it could read a
 * row is handed on to be resolved. It assumes that common/lexer.h cuts tokens as the server does.
 *
 * It is no grammar. It reads just far enough to know what the text means if the server accepts it,
 * and takes all that it does not recognise for a query. The server's tree then shows that
 *
 *     CREATE TABLE stolen AS TABLE orders
 *
 * is none.
 */
#include "verify/statement.h"

#include <ctype.h>

#include "common/words.h"
#include "plan/settings.h"
#include "policy/search_path.h"

struct reader {
    const struct verify_request *request;
    struct arena *arena;
    struct lexer lexer;
    struct lexeme token;
    struct reading reading;
};

struct lexeme statement_next_token(struct lexer *lexer)
{
    struct lexeme token;
    while ((token = lexer_next(lexer)).kind == LEXEME_COMMENT)
        continue;
    return token;
}

static struct lexeme advance(struct reader *in)
{
    struct lexeme passed = in->token;
    in->token = statement_next_token(&in->lexer);
    return passed;
}

static bool at_end(const struct reader *in)
{
    return in->token.kind == LEXEME_END;
}

static void require(struct reader *in, bool holds, const char *fault)
{
    if (!holds && !in->reading.fault)
        in->reading.fault = fault;
}

/* Takes all of these words, or none. */
static bool take(struct reader *in, const char *phrase)
{
    struct reader ahead = *in;
    for (size_t length; (length = strcspn(phrase, " ")); phrase += length + !!phrase[length]) {
        struct lexeme token = advance(&ahead);
        if (token.length != length || strncasecmp(token.text, phrase, length) != 0)
            return false;
    }
    *in = ahead;
    return true;
}

/* A name, a plain string or a plain number, as the server reads it. */
static char *take_text(struct reader *in)
{
    struct lexeme token = advance(in);
    bool is_quoted = token.length && strchr("'\"", *token.text);
    require(in,
            is_quoted ? token.kind != LEXEME_SPECIAL_STRING
                      : token.kind == LEXEME_WORD || token.kind == LEXEME_INTEGER,
            "a name or a value is spelt in an unknown way");
    char *text = arena_alloc(in->arena, token.length + 1, 1);
    for (size_t from = is_quoted, to = 0; from + is_quoted < token.length; from++) {
        text[to++] = is_quoted ? token.text[from] : (char)tolower((uint8_t)token.text[from]);
        from += is_quoted && token.text[from] == *token.text;
    }
    return text;
}

static const char *take_last_name(struct reader *in)
{
    for (struct reader ahead = *in; advance(&ahead), !at_end(&ahead);)
        *in = ahead;
    return take_text(in);
}

/* After its opening parenthesis. */
static struct extent take_group(struct reader *in)
{
    struct extent inside = {in->token.text, in->token.text};
    for (int depth = 1; depth && !at_end(in); inside.end = advance(in).text)
        depth += lexeme_is(in->token, "(") - lexeme_is(in->token, ")");
    return inside;
}

static void describe(struct reader *in, enum statement_kind kind, const char *name)
{
    in->reading.kind = kind;
    in->reading.name = name;
}

static void take_query(struct reader *in)
{
    in->reading.query = (struct extent){in->token.text, in->lexer.end};
}

static void take_modes(struct reader *in)
{
    static const char words[] = "work transaction isolation level serializable repeatable read "
                                "committed uncommitted only not deferrable and no chain";
    while (!at_end(in)) {
        if (!take(in, ",") && !(in->request->may_write && take(in, "write")))
            require(in, words_contain(words, take_text(in)), "a transaction mode is not allowed");
    }
}

static const char *take_setting(struct reader *in)
{
    static const char *const phrases[][2] = {
        {"time zone", "timezone"},    {"transaction isolation level", "transaction_isolation"},
        {"xml option", "xmloption"},  {"session authorization", "session_authorization"},
        {"names", "client_encoding"}, {"schema", "search_path"},
    };
    for (size_t i = 0; i < COUNT_OF(phrases); i++) {
        if (take(in, phrases[i][0]))
            return phrases[i][1];
    }
    char *name = take_text(in);
    if (take(in, "."))
        name = arena_printf(in->arena, "%s.%s", name, take_text(in));
    require(in, *name && !take(in, "."), "a setting's name is not known");
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((uint8_t)*letter);
    return name;
}

bool statement_may_set(const struct verify_request *request, const char *name, const char *value)
{
    struct rewrite_request limits = verify_limits(request);
    AUTO_BUF struct buf allowed = {0};
    return setting_check(request->ruleset, &limits, name, value, &allowed, &(struct refusal){0}) &&
           strcmp(buf_text(&allowed), value) == 0;
}

static void take_value(struct reader *in, const char *name)
{
    AUTO_BUF struct buf value = {0};
    bool is_path = strcmp(name, "search_path") == 0;
    do {
        const char *part = take_text(in);
        (is_path && *part ? search_path_add : buf_add_text)(&value, part);
    } while (is_path && take(in, ","));
    in->reading.value = arena_strdup(in->arena, buf_text(&value));
    require(in, at_end(in) && statement_may_set(in->request, name, in->reading.value),
            "the setting or its value is not allowed");
}

static void read_reset(struct reader *in, const char *name)
{
    describe(in, STATEMENT_RESET, name);
    in->reading.flags |= STATEMENT_CHANGES_SETTINGS;
    bool lifts_read_only = !in->request->may_write && strcmp(name, "transaction_read_only") == 0;
    bool is_listed =
        setting_is_changeable(name) || words_contain("role session_authorization", name);
    require(in, at_end(in) && (!*name || is_listed) && !lifts_read_only,
            "the setting may not be reset");
}

static void read_set(struct reader *in)
{
    struct reader ahead = *in;
    bool is_local = take(in, "local");
    if (!is_local && !take(&ahead, "session authorization") &&
        !take(&ahead, "session characteristics"))
        take(in, "session");
    bool of_transaction = take(in, "transaction");
    in->reading.flags =
        STATEMENT_CHANGES_SETTINGS | (is_local || of_transaction ? STATEMENT_LOCAL : 0);
    describe(in, STATEMENT_SET, "");
    if (of_transaction || take(in, "session characteristics as")) {
        take_modes(in);
        return;
    }
    const char *name = in->reading.name = take_setting(in);
    bool is_generic = take(in, "to") || take(in, "=");
    struct rewrite_request limits = verify_limits(in->request);
    if (at_end(in) || take(in, "default") || (!is_generic && take(in, "local")))
        read_reset(in, name);
    else if (!setting_takes_any_value(&limits, name))
        take_value(in, name);
}

static bool is_deferrable(const struct catalog *catalog, const char *schema, const char *name)
{
    for (size_t i = 0; i < catalog->relations.count; i++) {
        const struct relation *table = catalog->relations.items[i];
        for (size_t n = 0; n < table->deferrable_constraints.count; n++) {
            if (table->access != ACCESS_NONE && (!schema || strcmp(schema, table->schema) == 0) &&
                strcmp(table->deferrable_constraints.items[n], name) == 0)
                return true;
        }
    }
    return false;
}

static void read_constraints(struct reader *in)
{
    in->reading.value = "";
    for (bool more = !take(in, "all"); more; more = take(in, ",")) {
        const char *schema = NULL;
        const char *name = take_text(in);
        for (; take(in, "."); name = take_text(in))
            schema = name;
        require(in, is_deferrable(in->request->ruleset->catalog, schema, name),
                "a constraint is out of reach");
        in->reading.value = arena_printf(in->arena, "%s\n%s\n", in->reading.value, name);
    }
    describe(in, STATEMENT_SET_CONSTRAINTS, take(in, "deferred") ? MODE_DEFERRED : MODE_IMMEDIATE);
}

/* No more than reading the tables would take. */
static void read_lock(struct reader *in)
{
    const struct ruleset *ruleset = in->request->ruleset;
    do {
        const char *schema = take_text(in);
        const struct relation *table =
            take(in, ".") ? catalog_relation(ruleset->catalog, schema, take_text(in)) : NULL;
        require(in, table && table->id >= FIRST_USER_OID && table->access != ACCESS_NONE,
                "a table is out of reach");
    } while (take(in, ","));
    require(in, take(in, "in access share mode") && at_end(in), "the lock is not a reader's");
}

static void read_copy(struct reader *in)
{
    bool is_out = take(in, "(");
    describe(in, is_out ? STATEMENT_COPY_TO : STATEMENT_COPY_FROM, "");
    if (is_out) {
        in->reading.query = take_group(in);
    } else {
        take(in, "binary");
        in->reading.hole = in->token.text;
        require(in, take(in, "pg_temp .") && advance(in).length && take(in, "("),
                "COPY names a table");
        take_group(in);
    }
    require(in, take(in, is_out ? "to" : "from") && (take(in, "stdin") || take(in, "stdout")),
            "COPY names a file or a program");
    /* No option holds an expression, or names a file. */
    while (!at_end(in))
        require(in, !lexeme_is(advance(in), "where"), "COPY has a condition");
}

static void read_explain_options(struct reader *in)
{
    const struct ruleset *ruleset = in->request->ruleset;
    bool shows_costs = true;
    struct reader ahead = *in;
    bool has_list = take(&ahead, "(") && !take(&ahead, "(") && !take(&ahead, "select") &&
                    !take(&ahead, "with") && !take(&ahead, "values") && !take(&ahead, "table");
    while (has_list && (take(in, "(") || take(in, ","))) {
        const char *name = take_text(in);
        bool has_value = !lexeme_is(in->token, ",") && !lexeme_is(in->token, ")");
        bool is_off = has_value && words_contain("off false OFF FALSE 0", take_text(in));
        shows_costs = strcmp(name, "costs") == 0 ? !is_off : shows_costs;
        require(in,
                words_contain("costs format verbose generic_plan", name) ||
                    (words_contain("analyze analyse buffers timing summary wal memory serialize",
                                   name) &&
                     (is_off || ruleset->explain_analyze)),
                "an option of EXPLAIN is not allowed");
    }
    require(in, !has_list || take(in, ")"), "the options of EXPLAIN do not end");
    bool runs = take(in, "analyze") || take(in, "analyse");
    take(in, "verbose");
    require(in, (!runs || ruleset->explain_analyze) && (!shows_costs || ruleset->explain_costs),
            "EXPLAIN would show counts of all tenants' rows");
}

/* What EXPLAIN can stand before. */
static void read_explainable(struct reader *in)
{
    if (take(in, "execute")) {
        describe(in, STATEMENT_EXECUTE, NULL);
        in->reading.hole = advance(in).text;
        if (take(in, "("))
            in->reading.arguments = take_group(in);
        require(in, at_end(in), "EXECUTE goes on");
        return;
    }
    if (take(in, "declare")) {
        const char *name = take_text(in);
        bool is_held = false;
        while (!at_end(in) && !take(in, "for"))
            is_held |= lexeme_is(advance(in), "with");
        if (!(in->reading.flags & STATEMENT_EXPLAINS)) {
            describe(in, STATEMENT_DECLARE, name);
            in->reading.flags = is_held ? STATEMENT_HOLDS_CURSOR : 0;
        }
    }
    take_query(in);
}

static void read_prepare(struct reader *in)
{
    describe(in, STATEMENT_PREPARE, NULL);
    in->reading.hole = advance(in).text;
    if (take(in, "("))
        in->reading.types = take_group(in);
    require(in, take(in, "as"), "PREPARE has no query");
    take_query(in);
}

static bool read_transaction_control(struct reader *in)
{
    if (take(in, "savepoint")) {
        describe(in, STATEMENT_SAVEPOINT, take_last_name(in));
    } else if (take(in, "release")) {
        describe(in, STATEMENT_RELEASE, take_last_name(in));
    } else if (take(in, "rollback to") || take(in, "rollback work to") ||
               take(in, "rollback transaction to")) {
        describe(in, STATEMENT_ROLLBACK_TO, take_last_name(in));
    } else if (take(in, "begin") || take(in, "start")) {
        describe(in, STATEMENT_BEGIN, "");
    } else if (take(in, "commit") || take(in, "end")) {
        describe(in, STATEMENT_COMMIT, "");
    } else if (take(in, "rollback") || take(in, "abort")) {
        describe(in, STATEMENT_ROLLBACK, "");
    } else {
        return false;
    }
    take_modes(in);
    return true;
}

static void read_kind(struct reader *in)
{
    if (take(in, "set constraints")) {
        read_constraints(in);
    } else if (take(in, "set")) {
        read_set(in);
    } else if (take(in, "reset")) {
        read_reset(in, take(in, "all") ? "" : take_setting(in));
    } else if (take(in, "show")) {
        require(in, setting_is_readable(take_setting(in)), "the setting may not be read");
    } else if (take(in, "fetch") || take(in, "move")) {
        describe(in, STATEMENT_FETCH, take_last_name(in));
    } else if (take(in, "close")) {
        describe(in, STATEMENT_CLOSE, take(in, "all") ? "" : take_last_name(in));
    } else if (take(in, "deallocate")) { /* which is never sent */
        describe(in, STATEMENT_DEALLOCATE, NULL);
    } else if (take(in, "discard all")) {
        describe(in, STATEMENT_DISCARD_ALL, "");
    } else if (take(in, "lock table")) {
        read_lock(in);
    } else if (take(in, "copy")) {
        read_copy(in);
    } else if (take(in, "prepare")) {
        read_prepare(in);
    } else if (take(in, "explain")) {
        in->reading.flags = STATEMENT_EXPLAINS;
        read_explain_options(in);
        read_explainable(in);
    } else if (!take(in, "discard") && !take(in, "unlisten") && !read_transaction_control(in)) {
        read_explainable(in);
    }
}

struct reading statement_read(const struct verify_request *request, struct arena *arena,
                              const char *sql, size_t length)
{
    struct reader in = {request, arena, lexer_over(sql, length), .reading.name = ""};
    struct lexer all = in.lexer;
    for (struct lexeme token; (token = lexer_next(&all)).kind != LEXEME_END;) {
        /* A line comment at the end would swallow the statement that the proxy sends next. */
        bool runs_on = token.kind == LEXEME_COMMENT && *token.text == '-' && all.next == all.end;
        require(&in, token.kind < LEXEME_STRAY && !runs_on, "a token is malformed or never ends");
        require(&in, *token.text != ';', "it holds a second statement");
    }
    advance(&in);
    read_kind(&in);
    return in.reading;
}
