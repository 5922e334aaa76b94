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

static bool count_type(struct census *census, uint32_t type)
{
	bool known = record_type_name(type);
	census->unknown += !known;
	uint32_t index = map_get(&census->type_index, type);
	if (LIKELY(index != NO_INDEX)) {
		census->types.items[index].count++;
		return true;
	}
	return (!known && census->types.count >= MOST_LISTED_TYPES) ||
	       (ARRAY_PUSH(&census->types, (struct type_count){ type, 1 }) &&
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
	return count_type(census, record->raw.type) || FAIL_MEMORY(err);
}

bool census_place_sample(struct census *census, uint64_t time, struct error *err)
{
	census_cover(census, time, time);
	if (LIKELY(census->has_placed_sample))
		return true;
	census->has_placed_sample = true;
	return count_type(census, RECORD_SAMPLE) || FAIL_MEMORY(err);
}

void census_finish(struct census *census)
{
	uint32_t index = map_get(&census->type_index, RECORD_SAMPLE);
	if (index != NO_INDEX)
		census->types.items[index].count = census->samples;
}

uint64_t census_count(const struct census *census, uint32_t type)
{
	uint32_t index = map_get(&census->type_index, type);
	return index == NO_INDEX ? 0 : census->types.items[index].count;
}
