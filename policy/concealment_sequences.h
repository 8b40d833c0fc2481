/* The sequences that feed hidden and masked columns. */
#pragma once

#include "policy/classifier.h"

/*
 * After an INSERT, currval() and lastval() would give the column's value. The table's own sequences
 * leave out that of a domain's default, and one that is named by text.
 */
void concealment_hide_sequences(struct classifier *classifier, struct relation *table);
