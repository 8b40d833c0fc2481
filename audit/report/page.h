/* The review page: one HTML file that holds its data, style and script, and loads nothing. */
#pragma once

#include "audit/report/summary.h"

enum {
    PAGE_SAMPLES = 2500
};

/* The latest records of one kind, as JSON. `count` wraps around `lines`. */
struct samples {
    int64_t count;
    struct buf lines[PAGE_SAMPLES];
};

/* A zeroed struct is empty. */
struct page {
    struct summary summary;
    /* Kept apart, so that ordinary traffic cannot push the refusals out. */
    struct samples ordinary;
    struct samples notable;
};

void page_free(struct page *page);
void page_add(struct page *page, const struct record *record);
/* `selection` says in words which records these are. */
void page_render(const struct page *page, const char *selection, struct buf *out);
