#include "common/spelling.h"

#include <ctype.h>
#include <string.h>

enum {
    LONGEST_WORD = 64
};

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Insertions, deletions, replacements and swaps of neighbours, whatever the case. */
static size_t edits_between(const char *a, const char *b)
{
    size_t rows = strlen(a);
    size_t columns = strlen(b);
    if (rows > LONGEST_WORD || columns > LONGEST_WORD)
        return SIZE_MAX;
    uint8_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {0};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i > 0 && j > 0) {
                bool differ = tolower((uint8_t)a[i - 1]) != tolower((uint8_t)b[j - 1]);
                best =
                    least(cost[i - 1][j - 1] + differ, least(cost[i - 1][j], cost[i][j - 1]) + 1);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = least(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[rows][columns];
}

const char *spelling_nearest(const char *word, const char *const *words, size_t count)
{
    const char *nearest = NULL;
    size_t too_far = least(strlen(word) / 4, 2) + 2;
    for (size_t i = 0; i < count; i++) {
        size_t edits = edits_between(word, words[i]);
        if (edits < too_far) {
            too_far = edits;
            nearest = words[i];
        }
    }
    return nearest;
}
