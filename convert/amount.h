/* amount: numbers as people read them. */
#pragma once

#include "profile/summary.h"

struct amount {
	char text[32];
};

/* A percentage. Only nothing at all is "0.0%". */
struct amount share_of(uint64_t part, uint64_t whole);

/* Three digits and a unit, as in "1.24 s". */
struct amount duration_of(uint64_t nanoseconds);

/* With commas, as in "12,400". */
struct amount count_of(uint64_t count);

/* Whichever of those two fits the event. */
struct amount weight_text(const struct summary_event *event, uint64_t weight);
