#include "profile/settler.h"

#include "profile/event_match.h"

#include <stdlib.h>

static bool pass_on(struct settler *settler, const struct raw_record *raw,
		    struct words joined_chain, struct error *err)
{
	struct timed_record record = { *raw, settler->next.moment };
	for (size_t i = 0; i < settler->settled.count; i++) {
		struct settled_sample *sample = &settler->settled.items[i];
		sample->record = &record;
		sample->part = settler->next.part++;
		sample->joined_chain = joined_chain;
	}
	return resolver_pool_add(settler->pool, settler->settled.items, settler->settled.count,
				 settler->census->first_time, err);
}

/* The attachment is what was settled when the sample was held. */
static bool take_joined(void *context, const struct record *sample, struct bytes attachment,
			struct error *err)
{
	struct settler *settler = context;
	settler->settled.count = attachment.size / sizeof(struct settled_sample);
	memcpy(settler->settled.items, attachment.data, attachment.size);
	return pass_on(settler, &sample->raw, sample->sample.callchain, err);
}

static bool take_span(void *context, const struct raw_record *raw, struct settled_sample sample,
		      struct error *err)
{
	struct settler *settler = context;
	struct timed_record record = { *raw, settler->next.moment };
	sample.record = &record;
	sample.part = settler->next.part++;
	census_cover(settler->census, raw->time - MIN(sample.weight, raw->time - 1), raw->time);
	return resolver_pool_add(settler->pool, &sample, 1, settler->census->first_time, err);
}

static bool derives_waits(const struct settler *settler)
{
	return waits_are_derived(&settler->setup->recording->events, settler->setup->request);
}

void settler_init(struct settler *settler, const struct resolver_setup *setup,
		  struct resolver_pool *pool, struct census *census)
{
	*settler = (struct settler){ setup,
				     pool,
				     census,
				     filter_is_set(setup->filter),
				     .deferred.sink = { take_joined, settler },
				     .waits = { setup, { take_span, settler } } };
}

void settler_free(struct settler *settler)
{
	free(settler->choices.items);
	free(settler->settled.items);
	weights_free(&settler->weights);
	deferred_free(&settler->deferred);
	derived_waits_free(&settler->waits);
	buffer_free(&settler->scratch);
}

enum sample_route settler_route(const struct settler *settler, const struct raw_record *sample)
{
	const struct event *event = sample->event;
	if (UNLIKELY(event->attr.sample_type & SAMPLE_READ))
		return ROUTE_SETTLE;
	if (UNLIKELY(settler->is_filtered)) {
		if (event->index >= settler->choices.count ||
		    !settler->choices.items[event->index].is_decided ||
		    (derived_waits_need(event) && derives_waits(settler)))
			return ROUTE_SETTLE;
		if (!settler->choices.items[event->index].is_wanted)
			return ROUTE_DROP;
	}
	return event->chain_position &&
			       deferred_is_needed_by_raw(sample, event->chain_position,
							 settler->setup->recording->big_endian)
		       ? ROUTE_SETTLE
		       : ROUTE_RESOLVE;
}

/* `sampled` is the event whose samples hold the values of `event`. NULL on failure. */
static const struct event_choice *choose(struct settler *settler, const struct event *event,
					 const struct event *sampled, struct error *err)
{
	while (settler->choices.count <= event->index) {
		if (!ARRAY_PUSH(&settler->choices, (struct event_choice){ 0 })) {
			error_set_no_memory(err);
			return NULL;
		}
	}
	struct event_choice *choice = &settler->choices.items[event->index];
	if (choice->is_decided)
		return choice;
	const struct sample_filter *filter = settler->setup->filter;
	choice->is_decided = true;
	const struct event_list *events = &settler->setup->recording->events;
	choice->is_wanted =
		!filter->event ||
		(filter->keeps_tracepoints && event->attr.type == EVENT_TRACEPOINT &&
		 waits_asked_for(events, settler->setup->request)) ||
		(waits_join_wall(events, settler->setup->request)
			 ? event_is_part_of_wall(events, event)
			 : event_answers_to(events, event, filter->event, &settler->scratch));
	if (settler->scratch.failed) {
		error_set_no_memory(err);
		return NULL;
	}
	return !choice->is_wanted || filter_applies_to(filter, sampled, err) ? choice : NULL;
}

static bool weigh(struct settler *settler, const struct record *record, struct error *err)
{
	if (!weights_find(&settler->weights, &settler->setup->recording->events, record, err))
		return false;
	settler->census->unknown_ids = settler->weights.unknown_ids;
	settler->settled.count = 0;
	for (size_t i = 0; i < settler->weights.of_sample.count; i++) {
		struct event_weight share = settler->weights.of_sample.items[i];
		const struct event_choice *choice =
			choose(settler, share.event, record->raw.event, err);
		if (!choice || (derives_waits(settler) && derived_waits_need(share.event) &&
				!derived_waits_add_sample(&settler->waits, record, share.event,
							  share.weight, err)))
			return false;
		struct settled_sample sample = { .event = share.event, .weight = share.weight };
		if (choice->is_wanted && !ARRAY_PUSH(&settler->settled, sample))
			return FAIL_MEMORY(err);
	}
	return true;
}

static bool hold(struct settler *settler, const struct record *record, struct error *err)
{
	const char *comm = history_look_up(settler->setup->history, record->sample.pid,
					   record->sample.tid, settler->next.moment)
				   .comm;
	for (size_t i = 0; i < settler->settled.count; i++)
		settler->settled.items[i].comm_when_taken = comm;
	struct bytes settled = { (const uint8_t *)settler->settled.items,
				 settler->settled.count * sizeof *settler->settled.items };
	return deferred_hold(&settler->deferred, record, settled, err);
}

static void move_to(struct settler *settler, struct moment moment)
{
	if (moment_before(settler->next.moment, moment))
		settler->next = (struct sample_place){ moment };
}

bool settler_add_sample(struct settler *settler, const struct timed_record *sample,
			struct error *err)
{
	move_to(settler, sample->moment);
	if (LIKELY(settler_route(settler, &sample->raw) == ROUTE_RESOLVE)) {
		struct settled_sample plain = { .record = sample, .part = settler->next.part++ };
		return resolver_pool_add(settler->pool, &plain, 1, settler->census->first_time,
					 err);
	}
	struct record record;
	if (!record_decode(&sample->raw, settler->setup->recording->big_endian, &record, err) ||
	    !weigh(settler, &record, err))
		return false;
	if (!settler->settled.count)
		return true;
	return deferred_is_needed(&record.sample)
		       ? hold(settler, &record, err)
		       : pass_on(settler, &sample->raw, (struct words){ 0 }, err);
}

bool settler_add_other(struct settler *settler, const struct record *record, struct moment moment,
		       struct error *err)
{
	move_to(settler, moment);
	if (derives_waits(settler) && !derived_waits_add_other(&settler->waits, record, err))
		return false;
	if (record->raw.type == RECORD_CALLCHAIN_DEFERRED)
		return deferred_release(&settler->deferred, record->trailer.tid,
					&record->callchain_deferred, err);
	return record->raw.type != RECORD_EXIT ||
	       deferred_release(&settler->deferred, record->task.tid, NULL, err);
}

bool settler_finish(struct settler *settler, struct error *err)
{
	move_to(settler, LAST_MOMENT);
	return deferred_release_all(&settler->deferred, err) &&
	       derived_waits_finish(&settler->waits, settler->census->last_time, err);
}
