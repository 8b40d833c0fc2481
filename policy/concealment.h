/*
 * `hide` and `mask`. A column under either is concealed: its stored value is never shown.
 *
 * Guarantees that what would show that value anyway is concealed, out of reach or not written. It
 * assumes that triggers and listed functions do what their authors meant. Marking the named columns
 * alone would leave
 *
 *     SELECT search_text FROM users        generated from the address
 *     SELECT * FROM users_2024             a partition
 */
#pragma once

#include "policy/classifier.h"

/* Once every relation has its access, and before code is classified. */
void concealment_classify(struct classifier *classifier);
