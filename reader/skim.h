/*
 * skim: validates the commonest samples without decoding them. One that has only fixed fields and a
 * call chain is valid if its size adds up, so a check runs at nearly the speed of reading.
 */
#pragma once

#include "format/record.h"
#include "reader/window.h"

/*
 * Steps over the samples of that kind that are valid and have no quirk, up to the first other
 * record or the offset `end`. Returns how many.
 */
uint64_t skim_samples(struct window *window, uint64_t end, const struct event_list *events);
