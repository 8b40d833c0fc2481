/* Short fixed sets of names, written as one string with a space between them. */
#pragma once

#include <stdbool.h>

bool words_contain(const char *words, const char *word);
