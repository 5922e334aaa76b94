/* event_listing: the output of `list`. */
#pragma once

#include "capture/events/event_search.h"

/* A line for each event, as in `perf list`, and then one for each PMU. */
void event_listing_text(const struct event_search *found, struct buffer *out);

void event_listing_json(const struct event_search *found, struct buffer *out);
