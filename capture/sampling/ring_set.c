#include "capture/sampling/ring_set.h"

#include "base/cursor.h"
#include "format/attr.h"

#include <errno.h>

struct event_state {
	bool enabled;
	uint64_t lost_by_closed; /* records lost by instances that have been closed */
};

bool ring_set_init(struct ring_set *set, const struct event_plan *plan,
		   const struct capture_system *system, struct error *err)
{
	*set = (struct ring_set){ system, plan, calloc(plan->specs.count, sizeof *set->states) };
	if (!set->states)
		return FAIL_MEMORY(err);
	for (size_t i = 0; i < plan->specs.count; i++)
		set->states[i].enabled = event_plan_starts_by_itself(plan, i);
	return true;
}

static void close_rings(const struct ring_set *set, struct cpu_rings *cpu)
{
	for (int kind = 0; kind < RING_KINDS; kind++) {
		struct shared_ring *shared = &cpu->rings[kind];
		ring_unmap(&shared->ring, set->system);
		/* Backwards: members of a group would run on alone if their leader closed first. */
		while (shared->writers.count)
			close(shared->writers.items[--shared->writers.count].fd);
		free(shared->writers.items);
	}
	*cpu = (struct cpu_rings){ .cpu = cpu->cpu };
}

void ring_set_clear(struct ring_set *set)
{
	for (size_t i = 0; i < set->cpus.count; i++)
		close_rings(set, &set->cpus.items[i]);
	set->origins.count = 0;
	map_free(&set->origin_by_id);
	set->origin_by_id = (struct map){ 0 };
}

void ring_set_free(struct ring_set *set)
{
	ring_set_clear(set);
	free(set->cpus.items);
	free(set->origins.items);
	free(set->states);
	*set = (struct ring_set){ 0 };
}

uint32_t ring_set_index_of(struct ring_set *set, int cpu)
{
	for (size_t i = 0; i < set->cpus.count; i++)
		if (set->cpus.items[i].cpu == cpu)
			return (uint32_t)i;
	if (!ARRAY_PUSH(&set->cpus, (struct cpu_rings){ .cpu = cpu }))
		return NO_INDEX;
	return (uint32_t)set->cpus.count - 1;
}

static struct shared_ring *ring_of(const struct ring_set *set, size_t cpu_index, size_t spec)
{
	return &set->cpus.items[cpu_index].rings[event_plan_ring_of(set->plan, spec)];
}

static bool event_ioctl(const struct ring_set *set, int fd, unsigned long request,
			unsigned long argument, const char *action, struct error *err)
{
	return set->system->ioctl(set->system->context, fd, request, argument) >= 0 ||
	       FAIL_OS(err, errno, "can't %s", action);
}

static bool join_ring(const struct ring_set *set, struct shared_ring *shared, int fd, size_t size,
		      struct error *err)
{
	if (!shared->writers.count)
		return ring_map(&shared->ring, set->system, fd, size, err);
	return event_ioctl(set, fd, PERF_EVENT_IOC_SET_OUTPUT,
			   (unsigned long)shared->writers.items[0].fd, "share a ring", err);
}

bool ring_set_add(struct ring_set *set, int fd, struct instance_origin origin, size_t ring_size,
		  struct error *err)
{
	SCOPED(fd) int owned = fd;
	struct shared_ring *shared = ring_of(set, origin.cpu_index, origin.spec);
	uint64_t id = 0;
	if (!event_ioctl(set, fd, PERF_EVENT_IOC_ID, (unsigned long)&id, "get the id of an event",
			 err))
		return false;
	if (!ARRAY_RESERVE(&shared->writers, shared->writers.count + 1) ||
	    !ARRAY_PUSH(&set->origins, origin) ||
	    !map_put(&set->origin_by_id, id, (uint32_t)set->origins.count - 1))
		return FAIL_MEMORY(err);
	if (!join_ring(set, shared, fd, ring_size, err))
		return false;
	shared->writers.items[shared->writers.count++] =
		(struct instance){ take_fd(&owned), origin.spec, id };
	set->has_late_instances |= origin.is_late;
	return true;
}

bool ring_set_has_instance(const struct ring_set *set, size_t cpu_index, size_t spec)
{
	const struct shared_ring *shared = ring_of(set, cpu_index, spec);
	for (size_t i = 0; i < shared->writers.count; i++)
		if (shared->writers.items[i].spec == spec)
			return true;
	return false;
}

const struct instance_origin *ring_set_origin_of(const struct ring_set *set, uint64_t id)
{
	uint32_t index = map_get(&set->origin_by_id, id);
	return index == NO_INDEX ? NULL : &set->origins.items[index];
}

bool ring_set_is_enabled(const struct ring_set *set, size_t spec)
{
	return set->states[spec].enabled;
}

bool ring_set_align(const struct ring_set *set, int fd, size_t spec, struct error *err)
{
	if (ring_set_is_enabled(set, spec))
		return event_ioctl(set, fd, PERF_EVENT_IOC_ENABLE, 0, "enable an event", err);
	return event_ioctl(set, fd, PERF_EVENT_IOC_DISABLE, 0, "disable an event", err);
}

bool ring_set_enable(struct ring_set *set, size_t spec, bool enabled, struct error *err)
{
	set->states[spec].enabled = enabled;
	for (size_t cpu_index = 0; cpu_index < set->cpus.count; cpu_index++) {
		const struct shared_ring *shared = ring_of(set, cpu_index, spec);
		for (size_t i = 0; i < shared->writers.count; i++)
			if (shared->writers.items[i].spec == spec &&
			    !ring_set_align(set, shared->writers.items[i].fd, spec, err))
				return false;
	}
	return true;
}

/* Samples first, so that the side-band that precedes any of them is within its own snapshot. */
void ring_set_snapshot(struct ring_set *set)
{
	for (int kind = RING_KINDS - 1; kind >= RING_SIDE_BAND; kind--) {
		for (size_t i = 0; i < set->cpus.count; i++) {
			struct shared_ring *shared = &set->cpus.items[i].rings[kind];
			uint64_t waiting = ring_snapshot(&shared->ring);
			shared->is_full = waiting && shared->ring.head == shared->ring.full_at;
			if (waiting)
				shared->was_nearly_full = waiting > shared->ring.size / 4 * 3;
		}
	}
}

/* Adds an instance's PERF_FORMAT_LOST count to `lost`, and tells whether it has one. */
static bool add_lost(const struct ring_set *set, const struct instance *instance, uint64_t *lost,
		     bool *is_known, struct error *err)
{
	const struct event_spec *spec = &set->plan->specs.items[instance->spec];
	uint64_t format = spec->attr.read_format;
	*is_known = false;
	if (!(format & READ_LOST))
		return true;
	size_t room = 8 * (3 + 3 * event_specs_group_size(&set->plan->specs, spec->leader));
	SCOPED(buffer) struct buffer values = { 0 };
	if (!buffer_reserve(&values, room))
		return FAIL_MEMORY(err);
	ssize_t size = set->system->read(set->system->context, instance->fd, values.data, room);
	if (size < 0)
		return FAIL_OS(err, errno, "can't read the event %s", spec->name);

	/* A pinned event that lost its counter reads as empty. Of a group, the leader is first. */
	struct cursor c = cursor_over(values.data, (size_t)size, HOST_BIG_ENDIAN);
	cursor_words(&c, !!(format & READ_GROUP) + 1 + !!(format & READ_ID), "value");
	*lost += cursor_u64(&c, "lost");
	*is_known = cursor_ok(&c);
	return true;
}

bool ring_set_read_lost(const struct ring_set *set, size_t spec, uint64_t *lost, bool *may_be_more,
			struct error *err)
{
	*lost = set->states[spec].lost_by_closed;
	if (!set->plan->specs.items[spec].attr.sample_period)
		return true;
	for (size_t cpu_index = 0; cpu_index < set->cpus.count; cpu_index++) {
		const struct shared_ring *shared = ring_of(set, cpu_index, spec);
		for (size_t i = 0; i < shared->writers.count; i++) {
			bool is_known;
			if (shared->writers.items[i].spec != spec)
				continue;
			if (!add_lost(set, &shared->writers.items[i], lost, &is_known, err))
				return false;
			*may_be_more |= !is_known && shared->was_nearly_full;
		}
	}
	return true;
}

bool ring_set_close_cpu(struct ring_set *set, size_t cpu_index, struct error *err)
{
	struct cpu_rings *cpu = &set->cpus.items[cpu_index];
	for (int kind = 0; kind < RING_KINDS; kind++) {
		for (size_t i = 0; i < cpu->rings[kind].writers.count; i++) {
			const struct instance *instance = &cpu->rings[kind].writers.items[i];
			bool is_known;
			if (!add_lost(set, instance, &set->states[instance->spec].lost_by_closed,
				      &is_known, err))
				return false;
		}
	}
	close_rings(set, cpu);
	return true;
}
