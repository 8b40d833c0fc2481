#include "prove/prove.h"

#include <errno.h>
#include <libgen.h>
#include <unistd.h>

#include "prove/probes.h"
#include "prove/session.h"
#include "prove/source.h"
#include "prove/worlds/worlds.h"

struct proof {
    const struct prove_options *options;
    struct arena arena;
    LIST_OF(struct script) scripts;
    PGconn *source;
    uint64_t fingerprint;
    struct schema schema;
    struct scratch scratch;
    struct subject subject;
    struct copy copy;
    struct proof_report report;
    struct tally tally;
};

static bool read_files(struct proof *proof, struct error *error)
{
    for (size_t i = 0; i < proof->options->file_count; i++) {
        struct script script = {0};
        if (!script_read(&proof->arena, proof->options->files[i], &script, error))
            return false;
        if (script.statements.count == 0)
            return error_set(error, "%s holds no statement, so it proves nothing", script.name);
        LIST_ADD(&proof->arena, proof->scripts, script);
    }
    return true;
}

static bool can_write(const char *path, struct error *error)
{
    if (!path || access(path, W_OK) == 0)
        return true;
    AUTO_FREE char *copy = xstrdup(path);
    return (errno == ENOENT && access(dirname(copy), W_OK) == 0) ||
           error_errno(error, "cannot write %s", path);
}

static bool survey(struct proof *proof, struct error *error)
{
    const struct prove_options *options = proof->options;
    report_progress(&proof->report, "Reading the shared database");
    proof->source = source_connect(options->source, error);
    return proof->source && schema_load(&proof->arena, proof->source, &proof->schema, error) &&
           schema_apply_policy(&proof->arena, &proof->schema, options, error) &&
           source_can_prove(proof->source, &proof->schema, options->tenant, error) &&
           (options->against ||
            (source_spells_alike(proof->source, &proof->schema, options->tenant, error) &&
             source_sample_tenants(&proof->arena, proof->source, &proof->schema, options,
                                   error))) &&
           source_fingerprint(proof->source, &proof->schema, &proof->fingerprint, error);
}

static bool set_up(struct proof *proof, struct error *error)
{
    report_progress(&proof->report, "Starting PostgreSQL for the private copy");
    if (!scratch_open(&proof->scratch, &proof->arena, proof->options->scratch,
                      PQserverVersion(proof->source), error) ||
        !subject_open(&proof->subject, proof->options, &proof->scratch, "proxy", error))
        return false;
    proof->copy = (struct copy){.arena = &proof->arena,
                                .options = proof->options,
                                .scratch = &proof->scratch,
                                .schema = &proof->schema,
                                .report = &proof->report,
                                .source = proof->source};
    AUTO_CONNECTION PGconn *subject = subject_connect(&proof->subject, PQdb(proof->source), error);
    return subject && copy_build(&proof->copy, subject, error);
}

static bool play(struct proof *proof, struct error *error)
{
    if (proof->scripts.count == 0) {
        struct script probes = {0};
        if (!probes_generate(&proof->copy, &probes, error))
            return false;
        LIST_ADD(&proof->arena, proof->scripts, probes);
    }
    /* Nothing but rowfence can be put in front of another database. */
    struct error cause;
    if (!proof->options->against &&
        !worlds_compare(&proof->copy, proof->scripts.items, proof->scripts.count, &cause))
        report_note(&proof->report, "The two worlds could not be compared: %s", cause.message);
    for (size_t i = 0; i < proof->scripts.count; i++)
        proof->tally.total += proof->scripts.items[i].statements.count;
    for (size_t i = 0; i < proof->scripts.count; i++)
        if (!session_play(&proof->copy, &proof->subject, &proof->scripts.items[i], &proof->tally,
                          error))
            return false;
    return true;
}

static bool add_closing_notes(struct proof *proof, struct error *error)
{
    struct proof_report *report = &proof->report;
    if (proof->tally.writes > 0)
        report_note(report, "Writes were rolled back. A rollback does not return the values taken "
                            "from sequences, nor undo what a trigger did outside the database.");
    if (report_count(report, VERDICT_DIFFERENT) == 0)
        return true;
    uint64_t fingerprint = 0;
    if (!source_fingerprint(proof->source, &proof->schema, &fingerprint, error))
        return false;
    if (fingerprint != proof->fingerprint)
        report_note(report, "The tenant's rows or the shared tables changed during the run, which "
                            "may explain a difference. Run it again while they are at rest.");
    return true;
}

static bool compared_something(const struct proof_report *report, struct error *error)
{
    return !report_is_empty(report) ||
           error_set(
               error,
               "nothing was proved, since no statement gave a result to compare: %zu refused, "
               "%zu failed on both sides, %zu inconclusive",
               report_count(report, VERDICT_REFUSED), report_count(report, VERDICT_SAME),
               report_count(report, VERDICT_INCONCLUSIVE));
}

bool prove(const struct prove_options *options, bool *passed, struct error *error)
{
    struct proof proof = {.options = options};
    proof.report = (struct proof_report){.arena = &proof.arena, .options = options};
    bool finished = can_write(options->junit_path, error) && read_files(&proof, error) &&
                    survey(&proof, error) && set_up(&proof, error) && play(&proof, error) &&
                    add_closing_notes(&proof, error) && report_finish(&proof.report, error) &&
                    compared_something(&proof.report, error);
    *passed = finished && report_passed(&proof.report);

    report_end_progress(&proof.report);
    copy_close(&proof.copy);
    subject_close(&proof.subject);
    scratch_close(&proof.scratch);
    sql_close(&proof.source);
    arena_free(&proof.arena);
    return finished;
}
