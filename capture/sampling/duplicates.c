#include "capture/sampling/duplicates.h"

enum {
	FORGOTTEN = 0, /* a map can't remove a key */
};

void duplicate_filter_free(struct duplicate_filter *filter)
{
	map_free(&filter->chosen);
}

static uint64_t key_of(const struct ring_set *rings, int32_t tid, size_t cpu_index, size_t spec)
{
	return pair_key((uint32_t)tid, (uint32_t)(cpu_index * rings->plan->specs.count + spec));
}

/* A new thread may have the tid of one that has ended. */
static bool forget_thread(struct duplicate_filter *filter, const struct ring_set *rings,
			  int32_t tid)
{
	for (size_t cpu_index = 0; cpu_index < rings->cpus.count; cpu_index++) {
		for (size_t spec = 0; spec < rings->plan->specs.count; spec++) {
			uint64_t key = key_of(rings, tid, cpu_index, spec);
			if (map_get(&filter->chosen, key) != NO_INDEX &&
			    !map_put(&filter->chosen, key, FORGOTTEN))
				return false;
		}
	}
	return true;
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
	if (chosen != FORGOTTEN && chosen != NO_INDEX)
		*is_duplicate = chosen != own;
	else if (!map_put(&filter->chosen, key, own))
		return FAIL_MEMORY(err);
	if (*is_duplicate || raw->type != RECORD_FORK)
		return true;
	return forget_thread(filter, rings, record.task.tid) || FAIL_MEMORY(err);
}
