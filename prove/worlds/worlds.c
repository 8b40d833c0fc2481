#include "prove/worlds/worlds.h"

#include <string.h>

#include "prove/worlds/transcript.h"
#include "prove/worlds/world.h"

enum {
    /* A result that is left to a coin's toss gets past so many with a chance of 1 in 4,096. */
    REPEATS = 12,
    EVERY_ASPECT = (1U << ASPECT_COUNT) - 1,
};

/* What is known of one statement. */
struct evidence {
    struct observation first;
    unsigned suspected;                /* a bit for each aspect that a change has moved */
    const char *reasons[ASPECT_COUNT]; /* for those */
};

struct comparison {
    const struct copy *copy;
    struct script *scripts;
    size_t script_count;
    struct evidence **evidence; /* by script, and then by statement */
    int64_t index_count;        /* of the first world */
};

/*
 * Extreme values do not keep the common ones, nor the dates, so plans may follow them. With its
 * plan a statement may change the order and the choice of its rows, and which of the tenant's own
 * it fails on. A probe is written so that only its plan and its order can.
 */
static unsigned aspects_to_hold(const struct copy *copy, enum change change,
                                const struct statement *statement, const struct observation *first)
{
    const struct policy *policy = copy->options->policy;
    unsigned rows = 1U << ASPECT_ROWS | 1U << ASPECT_ORDER;
    bool is_probe = statement->line == 0;
    if (change == CHANGE_TO_EXTREMES && !is_probe)
        return 1U << ASPECT_SQLSTATE | 1U << ASPECT_NOTICES;
    if (change == CHANGE_TO_EXTREMES)
        return EVERY_ASPECT & ~(first->is_plan ? rows : 1U << ASPECT_ORDER);
    /* A row's position follows the size of the rows before it. */
    if (!is_probe && strcasestr(statement->sql, "ctid"))
        return EVERY_ASPECT & ~rows;
    /* The operator has chosen to show estimates or counts. */
    if (first->is_plan && !is_probe && (policy->explain_costs || policy->explain_analyze))
        return EVERY_ASPECT & ~rows;
    return EVERY_ASPECT;
}

static const char *reason(struct arena *arena, enum aspect aspect, enum change change,
                          const struct observation *first, const struct observation *seen)
{
    static const char *const subjects[ASPECT_COUNT] = {
        [ASPECT_SQLSTATE] = "its outcome follows",
        [ASPECT_ERROR] = "its error follows",
        [ASPECT_NOTICES] = "its notices follow",
        [ASPECT_ROWS] = "its rows follow",
        [ASPECT_ORDER] = "the order of its rows follows",
        [ASPECT_GENERATOR] = "what random() gives after it follows",
        [ASPECT_LOCKS] = "the rows that it locks follow",
    };
    bool is_plan = first->is_plan && (aspect == ASPECT_ROWS || aspect == ASPECT_ORDER);
    const char *text =
        arena_printf(arena, "%s values that the tenant may not see, when those are %s",
                     is_plan ? "its plan follows" : subjects[aspect],
                     change == CHANGE_TO_EXTREMES ? "made extreme" : "changed");
    return aspect == ASPECT_SQLSTATE || aspect == ASPECT_ERROR
               ? arena_printf(arena, "%s: %s became %s", text, first->ending, seen->ending)
               : text;
}

static unsigned differences(const struct observation *one, const struct observation *other)
{
    unsigned aspects = 0;
    for (enum aspect aspect = 0; aspect < ASPECT_COUNT; aspect++)
        aspects |= (unsigned)(one->digests[aspect] != other->digests[aspect]) << aspect;
    return aspects;
}

static void suspect(const struct copy *copy, enum change change, const struct statement *statement,
                    struct evidence *evidence, const struct observation *seen)
{
    const struct observation *first = &evidence->first;
    if (!first->counts || !seen->counts)
        return;
    unsigned moved = differences(first, seen) & aspects_to_hold(copy, change, statement, first) &
                     ~evidence->suspected;
    evidence->suspected |= moved;
    for (enum aspect aspect = 0; aspect < ASPECT_COUNT; aspect++)
        if (moved & 1U << aspect)
            evidence->reasons[aspect] = reason(copy->arena, aspect, change, first, seen);
}

/* Plays a script. With `is_repeat`, it leaves out what it can of that which is not suspected. */
static const struct observation *observe(const struct comparison *comparison,
                                         const struct world *world, size_t index, bool is_repeat,
                                         struct error *error)
{
    const struct script *script = &comparison->scripts[index];
    struct observation *seen =
        arena_alloc(comparison->copy->arena, script->statements.count, sizeof *seen);
    for (size_t i = 0; i < script->statements.count; i++)
        seen[i].is_wanted = !is_repeat || comparison->evidence[index][i].suspected;
    return transcript_take(comparison->copy, world, script, seen, error) ? seen : NULL;
}

static bool play_first(struct comparison *comparison, struct error *error)
{
    AUTO_WORLD struct world world = {0};
    if (!world_open(&world, comparison->copy, CHANGE_NOTHING, error))
        return false;
    comparison->index_count = world.index_count;
    for (size_t n = 0; n < comparison->script_count; n++) {
        const struct observation *seen = observe(comparison, &world, n, false, error);
        if (!seen)
            return false;
        for (size_t i = 0; i < comparison->scripts[n].statements.count; i++)
            comparison->evidence[n][i].first = seen[i];
    }
    return true;
}

static bool play_changed(const struct comparison *comparison, enum change change,
                         struct error *error)
{
    AUTO_WORLD struct world world = {0};
    if (!world_open(&world, comparison->copy, change, error))
        return false;
    if (world.index_count != comparison->index_count) {
        report_note(
            comparison->copy->report,
            "An index does not take the %s values of other tenants, so those were not tried.",
            change == CHANGE_TO_EXTREMES ? "extreme" : "changed");
        return true;
    }
    for (size_t n = 0; n < comparison->script_count; n++) {
        const struct script *script = &comparison->scripts[n];
        const struct observation *seen = observe(comparison, &world, n, false, error);
        if (!seen)
            return false;
        for (size_t i = 0; i < script->statements.count; i++)
            suspect(comparison->copy, change, &script->statements.items[i],
                    &comparison->evidence[n][i], &seen[i]);
    }
    return true;
}

static bool has_suspects(const struct comparison *comparison, size_t index)
{
    for (size_t i = 0; i < comparison->scripts[index].statements.count; i++)
        if (comparison->evidence[index][i].suspected)
            return true;
    return false;
}

/* Clears what varies by itself: with the clock, with chance, or from one database to the next. */
static bool play_control(const struct comparison *comparison, struct error *error)
{
    AUTO_WORLD struct world world = {0};
    for (size_t n = 0; n < comparison->script_count; n++) {
        for (int repeat = 0; repeat < REPEATS && has_suspects(comparison, n); repeat++) {
            if (!world.direct && !world_open(&world, comparison->copy, CHANGE_NOTHING, error))
                return false;
            const struct observation *seen = observe(comparison, &world, n, repeat > 0, error);
            if (!seen)
                return false;
            for (size_t i = 0; i < comparison->scripts[n].statements.count; i++) {
                struct evidence *evidence = &comparison->evidence[n][i];
                evidence->suspected &= ~differences(&evidence->first, &seen[i]);
            }
        }
    }
    return true;
}

static void conclude(struct statement *statement, const struct evidence *evidence)
{
    statement->was_in_worlds = evidence->first.was_played;
    for (enum aspect aspect = ASPECT_COUNT; aspect-- > 0;)
        if (evidence->suspected & 1U << aspect)
            statement->tells_worlds_apart = evidence->reasons[aspect];
}

bool worlds_compare(const struct copy *copy, struct script *scripts, size_t count,
                    struct error *error)
{
    struct comparison comparison = {.copy = copy, .scripts = scripts, .script_count = count};
    comparison.evidence = arena_alloc(copy->arena, count, sizeof(struct evidence *));
    for (size_t n = 0; n < count; n++)
        comparison.evidence[n] =
            arena_alloc(copy->arena, scripts[n].statements.count, sizeof(struct evidence));
    if (!copy_build_sample(copy, error) || !play_first(&comparison, error) ||
        !play_changed(&comparison, CHANGE_RARE_VALUES, error) ||
        !play_changed(&comparison, CHANGE_TO_EXTREMES, error) || !play_control(&comparison, error))
        return false;
    for (size_t n = 0; n < count; n++)
        for (size_t i = 0; i < scripts[n].statements.count; i++)
            conclude(&scripts[n].statements.items[i], &comparison.evidence[n][i]);
    return true;
}
