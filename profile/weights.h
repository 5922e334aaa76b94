/* weights: how much a sample record weighs, and for which events. */
#pragma once

#include "base/intern.h"
#include "format/record.h"

struct event_weight {
	const struct event *event;
	uint64_t weight;
};

/* Zeroed to start with. */
struct weights {
	ARRAY(struct event_weight) of_sample;
	uint64_t unknown_ids; /* values that belong to no event */

	struct intern counters;
	ARRAY(uint64_t) last_values;
};

void weights_free(struct weights *weights);

static inline uint64_t weight_of_period(const struct attr *attr, const struct sample *sample)
{
	if (attr->sample_type & SAMPLE_PERIOD)
		return sample->period;
	return attr->flags & ATTR_FREQ || !attr->period ? 1 : attr->period;
}

/*
 * Fills `of_sample`. A sample weighs its period. One that holds counter values is instead a sample
 * of each counter that has grown, and weighs the increase; so give samples in time order.
 */
MUST_CHECK bool weights_find(struct weights *weights, const struct event_list *events,
			     const struct record *record, struct error *err);
