/* The verdicts, and their three forms: text as they come, and JSON and JUnit at the end. */
#pragma once

#include "common/buf.h"
#include "prove/options.h"
#include "prove/outcome.h"
#include "prove/script.h"

enum verdict {
    VERDICT_SAME,
    VERDICT_REFUSED,
    VERDICT_INCONCLUSIVE,
    VERDICT_DIFFERENT,
    VERDICT_COUNT,
};

/* Rows that one side has and the other lacks. */
struct extra_rows {
    uint64_t count;
    LIST_OF(const char **) shown;
};

struct finding {
    const struct script *script;
    const struct statement *statement;
    enum verdict verdict;
    const char *reason;   /* may be NULL */
    const char *sqlstate; /* of the connection under test; NULL after success */
    LIST_OF(const char *) columns;
    struct extra_rows only_shared;
    struct extra_rows only_private;
};

struct proof_report {
    struct arena *arena;
    const struct prove_options *options;
    LIST_OF(struct finding *) findings;
    LIST_OF(const char *) notes;
    size_t printed;
    bool shows_progress;
};

NEVER_NULL struct finding *report_add(struct proof_report *report, const struct script *script,
                                      const struct statement *statement);
PRINTF_LIKE(4, 5)
void report_verdict(struct proof_report *report, struct finding *finding, enum verdict verdict,
                    const char *format, ...);
/* Keeps some of the rows by which two sets differ. `expected` may be NULL, for no rows. */
void report_rows(struct proof_report *report, struct finding *finding, const struct row_set *got,
                 const struct row_set *expected);
PRINTF_LIKE(2, 3) void report_note(struct proof_report *report, const char *format, ...);
/* One line that replaces itself, and only on a terminal. */
PRINTF_LIKE(2, 3) void report_progress(struct proof_report *report, const char *format, ...);
void report_end_progress(struct proof_report *report);

/* Prints the findings so far, which must no longer change. */
void report_flush(struct proof_report *report);
size_t report_count(const struct proof_report *report, enum verdict verdict);
/* No statement failed the proof, but none gave a result to compare. */
bool report_is_empty(const struct proof_report *report);
bool report_passed(const struct proof_report *report);
MUST_CHECK bool report_finish(struct proof_report *report, struct error *error);

/* For the forms of the report. */
NEVER_NULL const char *verdict_name(enum verdict verdict);
bool finding_fails(const struct proof_report *report, const struct finding *finding);
/* Its reason and its rows, as indented lines. */
void finding_add_details(struct buf *out, const struct finding *finding);
/* At most `most` characters, on one line, with nothing that a terminal would act on. */
void add_printable(struct buf *out, const char *text, size_t most);
void report_add_json(struct buf *out, const struct proof_report *report);
void report_add_junit(struct buf *out, const struct proof_report *report);
