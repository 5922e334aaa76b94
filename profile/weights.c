#include "profile/weights.h"

#include <stdlib.h>

void weights_free(struct weights *weights)
{
	free(weights->of_sample.items);
	intern_free(&weights->counters);
	free(weights->last_values.items);
}

static bool add_increase(struct weights *weights, const struct event *event,
			 struct read_value value, int32_t tid)
{
	/* Inherited counters share their parent's id, but each thread reads its own value. */
	uint64_t key[] = { value.id,
			   pair_key(event->index,
				    event->attr.flags & ATTR_INHERIT ? (uint32_t)tid : 0) };
	uint32_t counter = intern_add(&weights->counters, key, sizeof key);
	if (counter == NO_INDEX ||
	    (counter == weights->last_values.count && !ARRAY_PUSH(&weights->last_values, 0)))
		return false;

	/* A smaller value is a counter that was reset, or that of a new thread with an old id. */
	uint64_t *last = &weights->last_values.items[counter];
	uint64_t increase = value.value >= *last ? value.value - *last : value.value;
	*last = value.value;
	return !increase ||
	       ARRAY_PUSH(&weights->of_sample, (struct event_weight){ event, increase });
}

/* An event has a counter on each CPU, and only an id tells their values apart. */
static bool has_known_counters(const struct event *event)
{
	const struct attr *attr = &event->attr;
	return attr->sample_type & SAMPLE_READ &&
	       (attr->read_format & READ_ID ||
		attr->sample_type & (SAMPLE_ID | SAMPLE_IDENTIFIER) || event->ids.count <= 1);
}

/* Values without ids are in the order of the group, whose members follow their leader. */
static const struct event *event_of_value(const struct event_list *events, const struct event *own,
					  size_t position, uint64_t id)
{
	const struct event *event = NULL;
	if (own->attr.read_format & READ_ID)
		event = event_list_find(events, id);
	else if (position < events->all.count - own->index)
		event = events->all.items[own->index + position];
	return event || position ? event : own;
}

bool weights_find(struct weights *weights, const struct event_list *events,
		  const struct record *record, struct error *err)
{
	const struct event *own = record->raw.event;
	const struct sample *sample = &record->sample;
	weights->of_sample.count = 0;
	if (LIKELY(!has_known_counters(own)))
		return ARRAY_PUSH(&weights->of_sample,
				  (struct event_weight){ own,
							 weight_of_period(&own->attr, sample) }) ||
		       FAIL_MEMORY(err);

	for (size_t i = 0; i < sample->read.count; i++) {
		struct read_value value = read_values_at(&sample->read, i);
		const struct event *event = event_of_value(events, own, i, value.id);
		if (!(own->attr.read_format & READ_ID))
			value.id = sample->id;
		if (!event)
			weights->unknown_ids++;
		else if (!add_increase(weights, event, value, sample->tid))
			return FAIL_MEMORY(err);
	}
	return true;
}
