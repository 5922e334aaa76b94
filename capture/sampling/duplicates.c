#include "capture/sampling/duplicates.h"

void duplicate_filter_free(struct duplicate_filter *filter)
{
	map_free(&filter->chosen);
}

static uint64_t key_of(const struct ring_set *rings, int32_t tid, size_t cpu_index, size_t spec)
{
	return pair_key((uint32_t)tid, (uint32_t)(cpu_index * rings->plan->specs.count + spec));
}

void duplicate_filter_forget(struct duplicate_filter *filter, const struct ring_set *rings,
			     int32_t tid)
{
	for (size_t cpu_index = 0; filter->chosen.count && cpu_index < rings->cpus.count;
	     cpu_index++)
		for (size_t spec = 0; spec < rings->plan->specs.count; spec++)
			map_remove(&filter->chosen, key_of(rings, tid, cpu_index, spec));
}

bool duplicate_filter_check(struct duplicate_filter *filter, const struct ring_set *rings,
			    const struct raw_record *raw, const struct instance_origin *origin,
			    bool *is_duplicate, struct error *err)
{
	*is_duplicate = false;
	if (raw->type == RECORD_LOST || raw->type == RECORD_LOST_SAMPLES)
		return true;
	struct record record;
	if (!record_decode(raw, HOST_BIG_ENDIAN, &record, err))
		return false;
	int32_t tid = raw->type == RECORD_SAMPLE ? record.sample.tid : record.trailer.tid;
	uint64_t key = key_of(rings, tid, origin->cpu_index, origin->spec);
	uint32_t chosen = map_get(&filter->chosen, key), own = origin->thread + 1;
	if (chosen != NO_INDEX)
		*is_duplicate = chosen != own;
	else if (!map_put(&filter->chosen, key, own))
		return FAIL_MEMORY(err);
	/* A new thread may have the tid of one that has ended. */
	if (!*is_duplicate && raw->type == RECORD_FORK)
		duplicate_filter_forget(filter, rings, record.task.tid);
	return true;
}
