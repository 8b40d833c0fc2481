/* Merges the chains by time. Its memory grows with the chains, not the records. */
#pragma once

#include "audit/read/filter.h"
#include "audit/store/layout.h"
#include "common/error.h"

/* Told of each line that is passed over, and why. */
typedef void reader_on_skip(const char *chain, int64_t file, int64_t line, const char *why,
                            void *context);

struct reader_options {
    int state;
    const struct filter *filter;
    bool follows;    /* reader_refresh() will be called */
    bool only_lines; /* a record need have no members */
    reader_on_skip *on_skip;
    void *context;
};

struct reader;
NEVER_NULL struct reader *reader_new(const struct reader_options *options);
void reader_free(struct reader *reader);

/* Takes in what has been written so far. Call it first, and again once reader_next() runs out. */
MUST_CHECK bool reader_refresh(struct reader *reader, struct error *error);
/* NULL at the end. The record lasts until the next call. */
const struct record *reader_next(struct reader *reader);
/* How many chains could not be read to their end. */
size_t reader_failures(const struct reader *reader);

/* The chains of these tenants, or every chain when none is chosen. */
MUST_CHECK bool reader_list_chains(int state, const struct choice *tenants, struct arena *arena,
                                   path_list *chains, struct error *error);
