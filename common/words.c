#include "common/words.h"

#include <string.h>

bool words_contain(const char *words, const char *word)
{
    for (const char *end; *words; words = *end ? end + 1 : end) {
        end = strchrnul(words, ' ');
        size_t length = (size_t)(end - words);
        if (*words == *word && length && strncmp(words, word, length) == 0 && !word[length])
            return true;
    }
    return false;
}
