#include "prove/worlds/world.h"

#include "prove/dump.h"
#include "prove/worlds/config.h"

/*
 * A plan must come out the same wherever the promise holds. Pages cost nothing, because a change of
 * values moves a table's size and its order in an index. Workers would return rows in any order.
 */
static const char *const steady_settings[] = {
    "seq_page_cost = 0",
    "random_page_cost = 0",
    "max_parallel_workers_per_gather = 0",
    "synchronize_seqscans = off",
    "jit = off",
};

/* ANALYZE reads 300 rows for each unit of its target, picked by chance if there are more. */
static void analyze_whole(PGconn *direct, const struct table *table)
{
    /* It can fail on extreme values, in the world where no plan is compared. */
    sql_try(direct,
            "SELECT pg_catalog.set_config('default_statistics_target',"
            " least(greatest(count(*) / 300 + 1, 100), 10000)::text, false) FROM %s;"
            "ANALYZE %s",
            table->sql, table->sql);
}

static bool settle(const struct copy *copy, PGconn *direct, struct error *error)
{
    for (size_t i = 0; i < copy->schema->tables.count; i++) {
        const struct table *table = copy->schema->tables.items[i];
        if (table_is_copied(table) &&
            !sql_execute(direct, error, "ALTER TABLE %s SET (autovacuum_enabled = off)",
                         table->sql))
            return false;
        if (table_is_copied(table) || table_is_tenants(table))
            analyze_whole(direct, table);
    }
    for (size_t i = 0; i < COUNT_OF(steady_settings); i++)
        if (!sql_execute(direct, error, "ALTER DATABASE %s SET %s", PQdb(direct),
                         steady_settings[i]))
            return false;
    return sql_execute(direct, error, "%s", copy->settings_sql);
}

/* Values change before there are indexes, keys or triggers, so that none of those reacts. */
static bool fill(struct world *world, const struct copy *copy, enum change change,
                 struct error *error)
{
    PGconn *direct = world->direct;
    if (!sql_execute(direct, error, "SET statement_timeout = 0;" PORTABLE_TEXT_SQL) ||
        !values_change(copy->arena, direct, copy->schema, change, error) ||
        !dump_restore_rest(&copy->dump, direct, false, error) || !settle(copy, direct, error))
        return false;
    AUTO_RESULT PGresult *count =
        sql_query(direct, error, "SELECT count(*) FROM pg_catalog.pg_index");
    world->index_count = count ? sql_number(count, 0, 0) : 0;
    return count != NULL;
}

bool world_open(struct world *world, const struct copy *copy, enum change change,
                struct error *error)
{
    const struct scratch *scratch = copy->scratch;
    report_progress(copy->report, "Building a world with %s values",
                    change == CHANGE_NOTHING ? "the same" : "other");
    world->options = *copy->options;
    world->options.config_path = scratch_path(scratch, "work/world.yaml");
    world->options.state_dir = scratch_path(scratch, "state");
    if (!scratch_clone(scratch, SCRATCH_SAMPLE, SCRATCH_WORLD, error))
        return false;
    world->direct = scratch_connect(scratch, SCRATCH_WORLD, error);
    return world->direct && fill(world, copy, change, error) &&
           world_config_write(copy->options, &world->options, world->direct, error) &&
           subject_open(&world->proxy, &world->options, scratch, "world", error);
}

void world_close(struct world *world)
{
    subject_close(&world->proxy);
    sql_close(&world->direct);
}
