/* cut_advice: why stacks were cut, in words, and what gives whole ones. */
#pragma once

#include "base/buffer.h"
#include "profile/cut_tally.h"

/* Appends a line for each cause, and one for its remedy if it has any. No final newline. */
void cut_advice_append(struct buffer *text, const struct cut_report *report);
