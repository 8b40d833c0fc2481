/* Finds the word that someone probably meant. */
#pragma once

#include "common/base.h"

/* The closest of `words`, or NULL when none is close. */
const char *spelling_nearest(const char *word, const char *const *words, size_t count);
