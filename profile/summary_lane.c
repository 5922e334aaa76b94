#include "profile/summary_lane.h"

#include "profile/waits.h"

void summary_lane_free(struct summary_lane *lane)
{
	row_table_free(&lane->rows);
	event_tallies_free(&lane->tallies);
	first_loads_free(&lane->first_loads);
	intern_free(&lane->threads);
}

struct event_tally *event_tallies_at(struct event_tallies *tallies, uint32_t event)
{
	while (UNLIKELY(tallies->count <= event))
		if (!ARRAY_PUSH(tallies, (struct event_tally){ 0 }))
			return NULL;
	return &tallies->items[event];
}

void event_tally_add_counts(struct event_tally *total, const struct event_tally *tally)
{
	total->samples += tally->samples;
	total->samples_in_wall += tally->samples_in_wall;
	total->weight_in_wall += tally->weight_in_wall;
	total->has_unmarked_waits |= tally->has_unmarked_waits;
	total->without_chain += tally->without_chain;
	total->has_overflowed |=
		__builtin_add_overflow(total->weight, tally->weight, &total->weight) ||
		tally->has_overflowed;
}

static bool tally_part(struct summary_lane *lane, const struct resolved_sample *sample)
{
	const struct event *recorded = sample->record->raw.event;
	if (recorded->role < ROLE_CLOCK)
		return true;
	struct event_tally *tally = event_tallies_at(&lane->tallies, event_slot(recorded));
	if (tally) {
		tally->samples_in_wall++;
		tally->weight_in_wall += sample->weight;
	}
	return tally;
}

static bool tally_sample(struct summary_lane *lane, const struct resolved_sample *sample)
{
	if (UNLIKELY(sample->event == &wall_event) && !tally_part(lane, sample))
		return false;
	struct event_tally *tally = event_tallies_at(&lane->tallies, event_slot(sample->event));
	if (!tally)
		return false;
	uint64_t fields = sample->record->raw.event->attr.sample_type;
	tally->samples++;
	tally->has_unmarked_waits |= sample->kind == TIME_WAITING;
	tally->without_chain += !(fields & (SAMPLE_CALLCHAIN | SAMPLE_STACK_USER)) &&
				sample->chain.count == 1 && !sample->kind;
	tally->has_overflowed |=
		__builtin_add_overflow(tally->weight, sample->weight, &tally->weight);
	return LIKELY(!sample->cut) || cut_tally_add(&tally->cuts, sample->cut, sample->cut_place,
						     sample->record->sample.user_stack_size);
}

static uint32_t find_thread(struct summary_lane *lane, struct summary_detail detail,
			    const struct resolved_sample *sample)
{
	const struct sample *fields = &sample->record->sample;
	struct summary_thread key = { sample->comm, detail.pids || detail.tids ? fields->pid : -1,
				      detail.tids ? fields->tid : -1 };
	struct lane_thread *slot = &lane->recent_threads[(uint32_t)fields->tid % LANE_THREAD_SLOTS];
	if (slot->thread.comm != key.comm || slot->thread.pid != key.pid ||
	    slot->thread.tid != key.tid)
		*slot = (struct lane_thread){ key, intern_add(&lane->threads, &key, sizeof key) };
	return slot->number;
}

/* Gives each sample's time on the axis. One without a time counts as the first. */
static bool fit_slices(struct summary_lane *lane, const struct time_axis *axis,
		       const struct sample_group *group, uint64_t *elapsed, struct error *err)
{
	unsigned before = lane->doublings;
	uint64_t latest = 0;
	for (size_t i = 0; i < group->count; i++) {
		uint64_t time = group->samples[i].record->raw.time;
		elapsed[i] = UNLIKELY(axis->is_set) && time ? time_axis_elapsed(axis, time)
							    : time - MIN(time, group->first_time);
		latest = MAX(latest, elapsed[i]);
	}
	while (latest / SUMMARY_MOST_SLICES >= (uint64_t)SHORTEST_SLICE_NS << lane->doublings)
		lane->doublings++;
	return row_table_widen(&lane->rows, lane->doublings - before, err);
}

/* Moves the parts of a span that lie in earlier slices to rows of their own, without samples. */
static bool spread(struct summary_lane *lane, struct summary_row *last, uint64_t end,
		   const struct sample_place *place, struct error *err)
{
	uint64_t slice_ns = (uint64_t)SHORTEST_SLICE_NS << lane->doublings;
	uint64_t earlier = last->weight - MIN(last->weight, end % slice_ns);
	struct summary_row part = *last;
	part.samples = 0;
	while (earlier && part.slice) {
		part.slice--;
		part.weight = part.slice ? MIN(earlier, slice_ns) : earlier;
		earlier -= part.weight;
		last->weight -= part.weight;
		if (!row_table_add(&lane->rows, &part, place, 1, err))
			return false;
	}
	return true;
}

bool summary_lane_add(struct summary_lane *lane, struct summary_detail detail,
		      const struct sample_group *group, struct error *err)
{
	uint64_t elapsed[MOST_IN_GROUP];
	if (detail.time && !fit_slices(lane, &detail.axis, group, elapsed, err))
		return false;
	if (detail.addresses && !first_loads_add(&lane->first_loads, group))
		return FAIL_MEMORY(err);
	struct summary_row rows[MOST_IN_GROUP];
	struct sample_place places[MOST_IN_GROUP];
	for (size_t i = 0; i < group->count; i++) {
		const struct resolved_sample *sample = &group->samples[i];
		uint64_t slice =
			detail.time ? elapsed[i] / SHORTEST_SLICE_NS >> lane->doublings : 0;
		rows[i] = (struct summary_row){ .thread = find_thread(lane, detail, sample),
						.callers = sample->callers,
						.leaf = sample->leaf,
						.event = event_slot(sample->event) %
							 SUMMARY_MOST_EVENTS,
						.slice = (uint8_t)slice,
						.samples = 1,
						.weight = sample->weight };
		places[i] = sample->place;
		if (rows[i].thread == NO_INDEX || !tally_sample(lane, sample))
			return FAIL_MEMORY(err);
		if (UNLIKELY(sample->kind) && detail.time &&
		    !spread(lane, &rows[i], elapsed[i], detail.in_order ? &places[i] : NULL, err))
			return false;
	}
	return row_table_add(&lane->rows, rows, detail.in_order ? places : NULL, group->count, err);
}
