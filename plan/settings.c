#include "plan/settings.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/words.h"
#include "policy/search_path.h"

/*
 * These change how values are written, or which plan is chosen. The proxy times idle
 * transactions itself, so that setting can only shorten its limit. The planner's costs are left
 * out on purpose: they decide the order in which a scan tests its conditions.
 */
static const char any_value[] =
    "application_name datestyle intervalstyle timezone timezone_abbreviations extra_float_digits "
    "bytea_output xmlbinary xmloption lc_monetary lc_numeric lc_time "
    "escape_string_warning check_function_bodies synchronize_seqscans synchronous_commit "
    "idle_in_transaction_session_timeout "
    "default_transaction_isolation default_transaction_deferrable transaction_isolation "
    "transaction_deferrable plan_cache_mode jit jit_above_cost jit_inline_above_cost "
    "jit_optimize_above_cost geqo geqo_threshold cursor_tuple_fraction "
    "from_collapse_limit join_collapse_limit enable_async_append enable_bitmapscan "
    "enable_gathermerge enable_hashagg enable_hashjoin enable_incremental_sort "
    "enable_indexonlyscan enable_indexscan enable_material enable_memoize enable_mergejoin "
    "enable_nestloop enable_parallel_append enable_parallel_hash "
    "enable_partitionwise_aggregate enable_partitionwise_join enable_seqscan enable_sort "
    "enable_tidscan enable_distinct_reordering enable_group_by_reordering "
    "enable_presorted_aggregate enable_self_join_elimination "
    "pg_trgm.similarity_threshold pg_trgm.word_similarity_threshold "
    "pg_trgm.strict_word_similarity_threshold hnsw.ef_search hnsw.iterative_scan "
    "hnsw.max_scan_tuples ivfflat.probes ivfflat.iterative_scan ivfflat.max_probes";

static const char only_readable[] =
    "server_version server_version_num server_encoding integer_datetimes max_identifier_length "
    "max_index_keys max_function_args block_size lc_collate lc_ctype lc_messages is_superuser "
    "in_hot_standby session_authorization backslash_quote array_nulls transform_null_equals "
    "quote_all_identifiers default_tablespace default_table_access_method max_connections "
    "max_prepared_transactions idle_session_timeout " SEQUENCE_VALUES_SETTING;

struct change {
    const struct ruleset *ruleset;
    const struct rewrite_request *request;
    const char *name;
    const char *value;
    struct buf *out;
    struct refusal *refusal;
};

static bool accept(const struct change *change)
{
    buf_add_text(change->out, change->value);
    return true;
}

static bool reject(const struct change *change, const char *hint)
{
    refusal_set(change->refusal, SQLSTATE_NOT_ALLOWED, "setting", "%s cannot be set to \"%s\"",
                change->name, change->value);
    return refusal_hint(change->refusal, "%s", hint);
}

static bool means_on(const char *value)
{
    static const char *const spellings[] = {"on", "true", "t", "yes", "y", "1"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (strcasecmp(value, spellings[i]) == 0)
            return true;
    }
    return false;
}

static bool check_stays_on(const struct change *change)
{
    return means_on(change->value) ? accept(change) : reject(change, "It must stay on.");
}

static bool check_read_only(const struct change *change)
{
    if (change->request->may_write || means_on(change->value))
        return accept(change);
    return setting_refuse_read_write(change->refusal);
}

/* Off turns filtering into an error. The policies of `harden --rls` are no tenant's concern. */
static bool check_row_security(const struct change *change)
{
    buf_add_text(change->out,
                 change->ruleset->catalog->has_rowfence_policies ? "on" : change->value);
    return true;
}

/* Debug messages come from code that sees every tenant's rows. */
static bool check_message_level(const struct change *change)
{
    if (strncasecmp(change->value, "debug", 5) == 0 || strcasecmp(change->value, "log") == 0)
        return reject(change, "Use notice, warning or error.");
    return accept(change);
}

/* In the others, a byte that looks like a quote or a backslash can be half of a character. */
static bool check_encoding(const struct change *change)
{
    static const char safe[] =
        "utf8 unicode sqlascii latin1 latin2 latin3 latin4 latin5 latin6 latin7 latin8 latin9 "
        "latin10 iso88591 iso88592 iso885915 win1250 win1251 win1252 win1253 win1254 win1255 "
        "win1256 win1257 win1258";
    AUTO_BUF struct buf name = {0};
    for (const char *c = change->value; *c; c++) {
        if (isalnum((unsigned char)*c))
            buf_add_byte(&name, (char)tolower((unsigned char)*c));
    }
    if (!words_contain(safe, buf_text(&name)))
        return reject(change, "Use UTF8, or a LATIN or WIN125x encoding.");
    return accept(change);
}

struct unit {
    const char *name;
    double factor;
};

/* Reads a plain decimal number with an optional unit; the server's other spellings fail. */
static bool read_quantity(const char *text, const struct unit *units, double *quantity)
{
    text += strspn(text, " ");
    size_t digits = strspn(text, "0123456789.");
    char *end;
    double number = strtod(text, &end);
    if (!digits || end != text + digits || (text[0] == '0' && isdigit((unsigned char)text[1])))
        return false;
    end += strspn(end, " ");
    for (; units->name; units++) {
        if (strcmp(end, units->name) == 0) {
            *quantity = number * units->factor;
            return true;
        }
    }
    return false;
}

static const struct unit milliseconds[] = {{"", 1},      {"us", 0.001}, {"ms", 1},    {"s", 1000},
                                           {"min", 6e4}, {"h", 36e5},   {"d", 864e5}, {NULL, 0}};

/* It ends the connection, and still holds while that is being reset for the next client. */
static bool check_transaction_timeout(const struct change *change)
{
    double asked;
    if (!read_quantity(change->value, milliseconds, &asked) || (asked > 0 && asked < 1000))
        return reject(change, "Write 0, or at least 1s.");
    return accept(change);
}

uint32_t setting_time_limit_ms(const struct rewrite_request *request, const char *name)
{
    if (strcasecmp(name, "lock_timeout") == 0)
        return request->lock_timeout_ms;
    return strcasecmp(name, "statement_timeout") == 0 ? request->statement_timeout_ms : 0;
}

static bool check_timeout(const struct change *change)
{
    uint32_t limit = setting_time_limit_ms(change->request, change->name);
    double asked;
    if (!limit)
        return accept(change);
    if (!read_quantity(change->value, milliseconds, &asked))
        return reject(change, "Write a number with a unit, such as 500ms or 5s.");
    if (asked >= 1 && asked <= limit)
        return accept(change);
    buf_printf(change->out, "%ums", limit);
    return true;
}

/* What a statement may take of the server goes no higher than the upstream role's own setting. */
static bool lower_to(const struct change *change, const struct unit *units, int most)
{
    double asked;
    if (!read_quantity(change->value, units, &asked))
        return reject(change, "Write a plain number, with a unit such as MB if it is a size.");
    if (asked <= most)
        return accept(change);
    buf_printf(change->out, "%d", most);
    return true;
}

static bool check_work_mem(const struct change *change)
{
    static const struct unit kilobytes[] = {{"", 1},         {"B", 1 / 1024.0}, {"kB", 1},
                                            {"MB", 1 << 10}, {"GB", 1 << 20},   {"TB", 1 << 30},
                                            {NULL, 0}};
    return lower_to(change, kilobytes, change->ruleset->catalog->work_mem_kb);
}

static const struct unit no_unit[] = {{"", 1}, {NULL, 0}};

static bool check_parallel_workers(const struct change *change)
{
    return lower_to(change, no_unit, change->ruleset->catalog->parallel_workers);
}

/* It multiplies work_mem. That memory also ends a scan, whatever hnsw.max_scan_tuples is. */
static bool check_scan_memory(const struct change *change)
{
    return lower_to(change, no_unit, 8);
}

/*
 * The server ignores a schema that does not exist, so one that is out of reach is dropped the same
 * way. pg_catalog is searched first unless it is named later; dropping it there keeps it first.
 */
static bool check_search_path(const struct change *change)
{
    const struct catalog *catalog = change->ruleset->catalog;
    AUTO_ARENA struct arena arena = {0};
    struct search_path asked;
    if (!search_path_parse(&arena, change->value, &asked))
        return reject(change, "Write schema names with commas between them.");

    AUTO_BUF struct buf path = {0};
    for (size_t i = 0; i < asked.count; i++) {
        const char *name = asked.items[i];
        bool is_user = strcmp(name, SEARCH_PATH_USER) == 0;
        const struct schema *schema = catalog_schema(catalog, is_user ? catalog->role : name);
        if ((schema ? schema->searchable : is_user) && (i == 0 || strcmp(name, "pg_catalog") != 0))
            search_path_add(&path, name);
    }
    buf_add_text(change->out, buf_text(&path));
    return true;
}

/* The server's error would tell whether a schema that is out of reach exists. */
static bool check_search_configuration(const struct change *change)
{
    AUTO_ARENA struct arena arena = {0};
    struct search_path parts;
    if (!search_path_split_name(&arena, change->value, &parts) || parts.count < 2)
        return accept(change);
    const struct schema *schema =
        catalog_schema(change->ruleset->catalog, parts.items[parts.count - 2]);
    return schema && schema->searchable
               ? accept(change)
               : reject(change, "pg_ts_config lists the configurations that you can use.");
}

static const struct checked_setting {
    const char *name;
    bool (*check)(const struct change *change);
} checked[] = {
    {"client_encoding", check_encoding},
    {"client_min_messages", check_message_level},
    {"default_text_search_config", check_search_configuration},
    {"default_transaction_read_only", check_read_only},
    {"hnsw.scan_mem_multiplier", check_scan_memory},
    {"lock_timeout", check_timeout},
    {"max_parallel_workers_per_gather", check_parallel_workers},
    {"row_security", check_row_security},
    {"search_path", check_search_path},
    {"standard_conforming_strings", check_stays_on},
    {"enable_partition_pruning", check_stays_on}, /* or a plan would name every tenant's */
    {"statement_timeout", check_timeout},
    {"transaction_read_only", check_read_only},
    {"transaction_timeout", check_transaction_timeout},
    {"work_mem", check_work_mem},
};

static const struct checked_setting *find_checked(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(checked); i++) {
        if (strcasecmp(checked[i].name, name) == 0)
            return &checked[i];
    }
    return NULL;
}

static bool is_among(const char *words, const char *name)
{
    AUTO_FREE char *folded = xstrdup(name);
    for (char *c = folded; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return words_contain(words, folded);
}

bool setting_takes_any_value(const struct rewrite_request *request, const char *name)
{
    return is_among(any_value, name) || (is_among("lock_timeout statement_timeout", name) &&
                                         !setting_time_limit_ms(request, name));
}

bool setting_is_changeable(const char *name)
{
    return find_checked(name) || is_among(any_value, name);
}

bool setting_is_readable(const char *name)
{
    return setting_is_changeable(name) || is_among(only_readable, name);
}

/* RELEASE gives back the read-write mode from before its savepoint. The proxy sets the other. */
bool setting_moves_by_itself(const char *name)
{
    return !name || is_among("transaction_read_only " SEQUENCE_VALUES_SETTING, name);
}

void settings_list_readable(struct buf *out)
{
    buf_printf(out, "%s %s", any_value, only_readable);
    for (size_t i = 0; i < COUNT_OF(checked); i++)
        buf_printf(out, " %s", checked[i].name);
}

bool setting_refuse_change(const char *name, struct refusal *refusal)
{
    refusal_set(refusal, SQLSTATE_NOT_ALLOWED, "setting",
                "permission denied to set parameter \"%s\"", name);
    return refusal_hint(refusal, "Settings for formats, time zone, timeouts, transactions and "
                                 "enable_* plan switches can be changed.");
}

bool setting_refuse_read_write(struct refusal *refusal)
{
    refusal_set(refusal, SQLSTATE_READ_ONLY, "read-only",
                "cannot set read-write mode with a read-only token");
    return refusal_hint(refusal, "Ask for a token made with --write.");
}

bool setting_check(const struct ruleset *ruleset, const struct rewrite_request *request,
                   const char *name, const char *value, struct buf *value_to_send,
                   struct refusal *refusal)
{
    const struct change change = {ruleset, request, name, value, value_to_send, refusal};
    const struct checked_setting *setting = find_checked(name);
    if (setting)
        return setting->check(&change);
    return is_among(any_value, name) ? accept(&change) : setting_refuse_change(name, refusal);
}
