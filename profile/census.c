#include "profile/census.h"

#include <stdlib.h>

enum {
	MOST_LISTED_TYPES = 1024, /* unknown types past these are only counted together */
};

void census_free(struct census *census)
{
	free(census->types.items);
	free(census->counters.items);
	free(census->loss_times.items);
	map_free(&census->type_index);
	map_free(&census->counter_index);
}

static bool count_type(struct census *census, uint32_t type, uint64_t count)
{
	bool known = record_type_name(type);
	census->unknown += known ? 0 : count;
	uint32_t index = map_get(&census->type_index, type);
	if (LIKELY(index != NO_INDEX)) {
		census->types.items[index].count += count;
		return true;
	}
	return (!known && census->types.count >= MOST_LISTED_TYPES) ||
	       (ARRAY_PUSH(&census->types, (struct type_count){ type, count }) &&
		map_put(&census->type_index, type, (uint32_t)census->types.count - 1));
}

/* Each interval repeats a counter's running total. */
static bool note_counter(struct census *census, const struct event *event,
			 const struct rec_stat *stat)
{
	uint64_t key = hash_u64(stat->id) ^ pair_key(stat->cpu, stat->thread);
	uint32_t index = map_get(&census->counter_index, key);
	if (index != NO_INDEX) {
		census->counters.items[index].value = stat->value;
		return true;
	}
	return !event ||
	       (ARRAY_PUSH(&census->counters, (struct counter_total){ event, stat->value }) &&
		map_put(&census->counter_index, key, (uint32_t)census->counters.count - 1));
}

static bool count_loss(struct census *census, const struct record *record)
{
	struct loss before = census->loss;
	loss_add(&census->loss, record);
	uint64_t count = census->loss.in_lost_records - before.in_lost_records +
			 (census->loss.by_hardware - before.by_hardware);
	return !count || !record->raw.time || !is_possible_time(record->raw.time) ||
	       loss_times_add(&census->loss_times, (struct timed_loss){ record->raw.time, count });
}

bool census_add(struct census *census, const struct recording *recording,
		const struct record *record, struct error *err)
{
	if (!count_loss(census, record))
		return FAIL_MEMORY(err);
	if (!census->first_other_time)
		census->first_other_time = record->raw.time;
	census->last_other_time = MAX(census->last_other_time, record->raw.time);
	if (record->raw.type == RECORD_AUXTRACE)
		census->trace_bytes = add_saturating(census->trace_bytes, record->auxtrace.size);
	if (record->raw.type == RECORD_STAT &&
	    !note_counter(census, event_list_find(&recording->events, record->stat.id),
			  &record->stat))
		return FAIL_MEMORY(err);
	return count_type(census, record->raw.type, 1) || FAIL_MEMORY(err);
}

bool census_place_sample(struct census *census, uint64_t time, struct error *err)
{
	census_cover(census, time, time);
	if (LIKELY(census->has_placed_sample))
		return true;
	census->has_placed_sample = true;
	return count_type(census, RECORD_SAMPLE, 1) || FAIL_MEMORY(err);
}

void census_finish(struct census *census)
{
	uint32_t index = map_get(&census->type_index, RECORD_SAMPLE);
	if (index != NO_INDEX)
		census->types.items[index].count = census->samples;
}

static uint64_t earlier(uint64_t a, uint64_t b)
{
	return a && b ? MIN(a, b) : a | b;
}

bool census_merge(struct census *census, const struct census *other)
{
	uint64_t unknown = census->unknown + other->unknown;
	for (size_t i = 0; i < other->types.count; i++)
		if (!count_type(census, other->types.items[i].type, other->types.items[i].count))
			return false;
	census->unknown = unknown;
	census->trace_bytes = add_saturating(census->trace_bytes, other->trace_bytes);
	loss_merge(&census->loss, &other->loss);
	census->late_side_band += other->late_side_band;
	census->late_build_ids += other->late_build_ids;
	census->timeless_waits += other->timeless_waits;
	census->unknown_ids += other->unknown_ids;
	census->samples += other->samples;
	census->first_time = earlier(census->first_time, other->first_time);
	census->last_time = MAX(census->last_time, other->last_time);
	census->first_other_time = earlier(census->first_other_time, other->first_other_time);
	census->last_other_time = MAX(census->last_other_time, other->last_other_time);
	return true;
}

uint64_t census_count(const struct census *census, uint32_t type)
{
	uint32_t index = map_get(&census->type_index, type);
	return index == NO_INDEX ? 0 : census->types.items[index].count;
}
