/* Drafts a configuration from a live database. Whatever it is unsure of stays out of reach. */
#pragma once

#include "common/buf.h"
#include "common/error.h"
#include "setup/rewriter.h"

struct draft_options {
    const char *upstream;
    const char *const *schemas; /* with none, it picks one */
    size_t schema_count;
    const char *tenant_column; /* NULL to have it guessed */
    /* Only the rewriter can say which views are usable. */
    struct rewriter_source rewriters;
};

/* Appends the YAML, and a few lines for the person who asked. */
MUST_CHECK bool draft_configuration(const struct draft_options *options, struct buf *yaml,
                                    struct buf *summary, struct error *error);
