#include "capture/sampling/stored_events.h"

/* For an event that is open nowhere yet. The kernel counts its own ids up from 1. */
#define FIRST_SPARE_ID BIT(62)

static void add_side_band_flags(struct perf_event_attr *attr, const struct perf_event_attr *dummy)
{
	attr->mmap |= dummy->mmap;
	attr->mmap2 |= dummy->mmap2;
	attr->mmap_data |= dummy->mmap_data;
	attr->build_id |= dummy->build_id;
	attr->comm |= dummy->comm;
	attr->comm_exec |= dummy->comm_exec;
	attr->task |= dummy->task;
	attr->ksymbol |= dummy->ksymbol;
	attr->context_switch |= dummy->context_switch;
}

static void describe_attr(const struct event_plan *plan, size_t sampler, struct attr *described)
{
	struct perf_event_attr attr = plan->specs.items[sampler].attr;
	for (size_t i = plan->sampler_count; !sampler && i < plan->specs.count; i++)
		add_side_band_flags(&attr, &plan->specs.items[i].attr);
	attr_decode((struct bytes){ (const uint8_t *)&attr, MIN(attr.size, sizeof attr) },
		    HOST_BIG_ENDIAN, described);
}

static void append_ids(const struct ring_set *rings, enum ring_kind kind, size_t sampler,
		       struct buffer *ids)
{
	for (size_t cpu_index = 0; cpu_index < rings->cpus.count; cpu_index++) {
		const struct shared_ring *shared = &rings->cpus.items[cpu_index].rings[kind];
		for (size_t i = 0; i < shared->writers.count; i++) {
			const struct instance *instance = &shared->writers.items[i];
			if (event_plan_sampler_of(rings->plan, instance->spec) == sampler)
				buffer_append_uint(ids, instance->id, 8);
		}
	}
}

static bool add_event(struct event_list *events, const struct ring_set *rings, size_t sampler,
		      struct error *err)
{
	SCOPED(buffer) struct buffer ids = { .big_endian = HOST_BIG_ENDIAN };
	append_ids(rings, event_plan_ring_of(rings->plan, sampler), sampler, &ids);
	if (!ids.size)
		buffer_append_uint(&ids, FIRST_SPARE_ID + sampler, 8);
	append_ids(rings, RING_SIDE_BAND, sampler, &ids);
	if (ids.failed)
		return FAIL_MEMORY(err);
	struct attr attr;
	describe_attr(rings->plan, sampler, &attr);
	struct event *event = event_list_add(
		events, &attr, (struct words){ ids.data, ids.size / 8, HOST_BIG_ENDIAN }, err);
	return event && event_set_name(events, event, rings->plan->specs.items[sampler].name, err);
}

bool stored_events_make(struct event_list *events, const struct ring_set *rings, struct error *err)
{
	events->big_endian = HOST_BIG_ENDIAN;
	for (size_t i = 0; i < rings->plan->sampler_count; i++)
		if (!add_event(events, rings, i, err))
			return false;
	return true;
}
