/*
 * The review page: one HTML file that holds its data, style and script, and loads nothing.
 *
 * Its totals cover every record, but a browser can hold only so many. The log is therefore read
 * twice, so that memory need not grow with it: page_weigh() learns how much there is, and
 * page_add() then writes out the latest records that fit.
 */
#pragma once

#include "audit/report/summary.h"

/* Each rank has room of its own, so that a flood of one cannot push out the next. */
enum page_rank {
    RANK_ORDINARY,
    RANK_NOTABLE,
    RANK_URGENT,
    RANK_COUNT
};

/* A zeroed struct is empty. */
struct page {
    struct summary summary;
    size_t bytes_to_come[RANK_COUNT];
    int64_t left_out;
    int64_t last_left_out_us;
    struct buf block; /* records that are not written out yet, as JSON */
};

void page_free(struct page *page);
/* Needs only the record's line. */
void page_weigh(struct page *page, const struct record *record);

/* These append to `out`, which the caller may empty between them. */
void page_begin(struct buf *out);
void page_add(struct page *page, const struct record *record, struct buf *out);
/* `selection` says in words which records these are. */
void page_end(struct page *page, const char *selection, struct buf *out);
