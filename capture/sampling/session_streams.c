/* Opens a session's events on each CPU and thread, and joins them to their rings. */
#include "base/scoped.h"
#include "capture/events/refusal.h"
#include "capture/sampling/session_state.h"

#include <errno.h>
#include <sys/resource.h>

enum {
	SIDE_BAND_RING = 256 << 10,
	SWITCHES_RING = 2 << 20,
	/* From here down, rings live on the kernel's allowance of 516 KB for each CPU. */
	ALLOWANCE_RING = 512 << 10,
	MOST_THREAD_SCANS = 16,
};

uint32_t streams_slot_of(struct session *session, int cpu)
{
	for (size_t i = 0; i < session->slots.count; i++)
		if (session->slots.items[i].cpu == cpu)
			return (uint32_t)i;
	if (!ARRAY_PUSH(&session->slots, (struct cpu_slot){ .cpu = cpu }))
		return NO_INDEX;
	return (uint32_t)session->slots.count - 1;
}

void streams_close_slot(struct session *session, struct cpu_slot *slot)
{
	for (int kind = 0; kind < CHANNEL_KINDS; kind++) {
		struct channel *channel = &slot->channels[kind];
		ring_unmap(&channel->ring, session->system);
		/* Members before their leader, or they would go on by themselves. */
		while (channel->streams.count)
			close(channel->streams.items[--channel->streams.count].fd);
		free(channel->streams.items);
	}
	*slot = (struct cpu_slot){ .cpu = slot->cpu };
}

static bool control(const struct session *session, int fd, unsigned long request,
		    unsigned long argument, const char *action, struct error *err)
{
	return session->system->ioctl(session->system->context, fd, request, argument) >= 0 ||
	       FAIL_OS(err, errno, "can't %s", action);
}

static bool apply_state(const struct session *session, const struct stream *stream,
			struct error *err)
{
	if (session->states[stream->spec].enabled)
		return control(session, stream->fd, PERF_EVENT_IOC_ENABLE, 0, "enable an event",
			       err);
	return control(session, stream->fd, PERF_EVENT_IOC_DISABLE, 0, "disable an event", err);
}

bool streams_apply_state(struct session *session, size_t spec, struct error *err)
{
	for (size_t slot = 0; slot < session->slots.count; slot++) {
		const struct channel *channel =
			&session->slots.items[slot].channels[channel_kind_of(session, spec)];
		for (size_t i = 0; i < channel->streams.count; i++)
			if (channel->streams.items[i].spec == spec &&
			    !apply_state(session, &channel->streams.items[i], err))
				return false;
	}
	return true;
}

bool stream_read(const struct session *session, const struct stream *stream,
		 struct stream_counts *counts, struct error *err)
{
	const struct event_spec *spec = &session->specs.items[stream->spec];
	uint64_t format = spec->attr.read_format;
	size_t room = 8 * (3 + 3 * event_specs_group_size(&session->specs, spec->leader));
	SCOPED(buffer) struct buffer values = { 0 };
	if (!buffer_reserve(&values, room))
		return FAIL_MEMORY(err);
	ssize_t size =
		session->system->read(session->system->context, stream->fd, values.data, room);
	if (size < 0)
		return FAIL_OS(err, errno, "can't read the event %s", spec->name);

	/* A pinned event that lost its counter reads as empty. Of a group, the leader is first. */
	struct cursor c = cursor_over(values.data, (size_t)size, HOST_BIG_ENDIAN);
	cursor_u64(&c, "value");
	counts->enabled_ns = format & READ_ENABLED ? cursor_u64(&c, "enabled") : 0;
	cursor_words(&c, !!(format & READ_GROUP) + !!(format & READ_ID), "id");
	counts->lost = format & READ_LOST ? cursor_u64(&c, "lost") : 0;
	counts->is_known = cursor_ok(&c);
	return true;
}

/* The first stream of a channel gets the ring, and the others write to it. */
static bool join_ring(struct session *session, struct channel *channel, int fd, size_t size,
		      struct error *err)
{
	if (!channel->streams.count)
		return ring_map(&channel->ring, session->system, fd, size, err);
	return control(session, fd, PERF_EVENT_IOC_SET_OUTPUT,
		       (unsigned long)channel->streams.items[0].fd, "share a ring", err);
}

/* Returns the descriptor, which the channel owns, or -1. */
static int open_stream(struct session *session, struct origin origin, struct event_place place,
		       struct error *err)
{
	enum channel_kind kind = channel_kind_of(session, origin.spec);
	struct channel *channel = &session->slots.items[origin.slot].channels[kind];
	struct event_spec *spec = &session->specs.items[origin.spec];
	SCOPED(fd) int fd = event_open(&session->opener, spec, place, err);
	struct stream stream = { .fd = fd, .spec = origin.spec };
	if (fd < 0 || !control(session, fd, PERF_EVENT_IOC_ID, (unsigned long)&stream.id,
			       "get the id of an event", err))
		return -1;
	if (!ARRAY_RESERVE(&channel->streams, channel->streams.count + 1) ||
	    !ARRAY_PUSH(&session->origins, origin) ||
	    !map_put(&session->origin_by_id, stream.id, (uint32_t)session->origins.count - 1)) {
		error_set_no_memory(err);
		return -1;
	}
	if (!join_ring(session, channel, fd, session->ring_sizes[kind], err))
		return -1;
	channel->streams.items[channel->streams.count++] = stream;
	return take_fd(&fd);
}

static size_t thread_count(const struct session *session)
{
	return session->target.kind == TARGET_TASKS ? session->target.threads.count : 1;
}

static bool belongs_on(const struct session *session, size_t index, int cpu)
{
	const struct target *target = &session->target;
	const struct event_spec *spec = &session->specs.items[index];
	bool is_chosen = !target->chosen.count || cpu_set_has(&target->chosen, cpu);
	if (index >= session->sampler_count)
		return is_chosen || index == side_band_spec(session);
	if (cpu_set_has(&target->online, cpu))
		return cpu_set_has(&spec->cpus, cpu);
	return is_chosen && session->specs.items[spec->leader].kind == PMU_ORDINARY;
}

static struct event_place place_of(const struct session *session, struct origin origin)
{
	const struct target *target = &session->target;
	const struct event_spec *spec = &session->specs.items[origin.spec];
	struct event_place place = { -1, session->slots.items[origin.slot].cpu, -1 };
	if (spec->kind == PMU_UNCORE)
		return place;
	if (target->kind == TARGET_COMMAND)
		place.pid = session->options.command_pid;
	else if (target->kind == TARGET_TASKS)
		place.pid = target->threads.items[origin.thread].tid;

	/* Side-band is not held to a cgroup, as a process may map its code before it moves in. */
	size_t owner = origin.spec < session->sampler_count ? origin.spec : 0;
	const struct target_cgroup *cgroup =
		origin.spec == side_band_spec(session)
			? NULL
			: target_cgroup_of(target, &session->specs.items[owner]);
	if (cgroup && cgroup->fd >= 0) {
		place.pid = cgroup->fd;
		place.is_cgroup = true;
	}
	return place;
}

/* Opens the group that `origin.spec` leads. A thread that has ended is passed over. */
static bool open_group(struct session *session, struct origin origin, struct error *err)
{
	const struct event_spec *leader = &session->specs.items[origin.spec];
	if (origin.thread && leader->kind == PMU_UNCORE)
		return true;
	struct stream first = { .fd = -1, .spec = origin.spec };
	size_t end = origin.spec + event_specs_group_size(&session->specs, origin.spec);
	for (; origin.spec < end; origin.spec++) {
		struct event_place place = place_of(session, origin);
		place.group_fd = first.fd;
		int fd = open_stream(session, origin, place, err);
		if (fd < 0)
			return err->os_error == ESRCH;
		if (first.fd < 0)
			first.fd = fd;
	}
	return !origin.is_late || apply_state(session, &first, err);
}

static bool leads_on(const struct session *session, size_t spec, int cpu)
{
	return session->specs.items[spec].leader == spec && belongs_on(session, spec, cpu);
}

static bool open_thread_on(struct session *session, uint32_t thread, int cpu, struct error *err)
{
	uint32_t slot = streams_slot_of(session, cpu);
	if (slot == NO_INDEX)
		return FAIL_MEMORY(err);
	for (uint32_t spec = 0; spec < session->specs.count; spec++)
		if (leads_on(session, spec, cpu) &&
		    !open_group(session, (struct origin){ spec, thread, slot }, err))
			return false;
	return true;
}

/*
 * A task's events can be opened on a CPU that is offline, and only so do its children inherit them
 * in time. Where that is refused, they are opened when the CPU comes.
 */
static bool open_thread(struct session *session, uint32_t thread, const struct cpu_set *present,
			struct error *err)
{
	const struct cpu_set *online = &session->target.online;
	for (size_t i = 0; i < online->count; i++)
		if (!open_thread_on(session, thread, online->items[i], err) &&
		    !refusal_is(err, REFUSED_CPU_OFFLINE))
			return false;
	for (size_t i = 0; i < present->count; i++)
		if (!cpu_set_has(online, present->items[i]) &&
		    !open_thread_on(session, thread, present->items[i], err) &&
		    (err->os_error == ENOMEM || refusal_is(err, REFUSED_MLOCK)))
			return false;
	return true;
}

/*
 * A thread that starts before its creator's events are open inherits none, so the threads are
 * listed again until there is no new one. It may have inherited them after all: see is_repeat().
 */
static bool open_threads(struct session *session, const struct cpu_set *present, struct error *err)
{
	uint32_t opened = 0;
	for (int scan = 0; opened < thread_count(session); scan++) {
		session->may_repeat = scan && !session->options.target.no_inherit;
		for (; opened < thread_count(session); opened++)
			if (!open_thread(session, opened, present, err))
				return false;
		if (session->target.processes.count && scan < MOST_THREAD_SCANS &&
		    !target_rescan_threads(&session->target, session->system, err))
			return false;
	}
	if (session->origins.count)
		return true;
	error_set(err, STATUS_SYSTEM, NO_OFFSET, "the target ended before it could be sampled");
	err->name = REFUSED_NO_TASK;
	return false;
}

static void close_all(struct session *session)
{
	for (size_t i = 0; i < session->slots.count; i++)
		streams_close_slot(session, &session->slots.items[i]);
	session->origins.count = 0;
	map_free(&session->origin_by_id);
	session->origin_by_id = (struct map){ 0 };
}

/* What depends on the sizes of the rings. */
static bool fit_attrs(struct session *session, struct error *err)
{
	const struct session_options *options = &session->options;
	for (size_t i = 0; i < session->specs.count; i++) {
		struct event_spec *spec = &session->specs.items[i];
		size_t size = session->ring_sizes[channel_kind_of(session, i)];
		size_t wakeup = size / 4;
		if (i >= session->sampler_count && !options->batch_side_band)
			wakeup = 1;
		if (i < session->sampler_count && options->wakeup_bytes)
			wakeup = MIN(options->wakeup_bytes, size / 4 * 3);
		spec->attr.watermark = true;
		spec->attr.wakeup_watermark = (uint32_t)wakeup;
		if (i < session->sampler_count &&
		    !sampling_fit_stack(&options->sampling, spec, size, err))
			return false;
	}
	return true;
}

/* Goes through 512 + 64, 256 + 128, 128 + 64 KB and so on, for samples and side-band. */
static bool shrink_rings(struct session *session)
{
	size_t *samples = &session->ring_sizes[CHANNEL_SAMPLES];
	size_t *side_band = &session->ring_sizes[CHANNEL_SIDE_BAND];
	size_t page = ring_page_size();
	if (*samples == page && *side_band == page)
		return false;
	if (*side_band > *samples) {
		*side_band /= 2;
	} else if (*samples == ALLOWANCE_RING && *side_band > MAX(ALLOWANCE_RING / 8, page)) {
		*side_band = MAX(ALLOWANCE_RING / 8, page);
	} else {
		*samples /= 2;
		if (*samples < ALLOWANCE_RING)
			*side_band = MAX(*samples / 2, page);
	}
	return true;
}

/* The first event that has never opened, which after a failure is the one refused. */
static struct event_spec *refused_event(const struct session *session)
{
	for (size_t i = 0; i < session->sampler_count; i++)
		if (!session->specs.items[i].opened && session->specs.items[i].cpus.count)
			return &session->specs.items[i];
	return NULL;
}

/* Gives up what the user allowed to be given up, or what older kernels can't combine. */
static bool loosen_group(struct session *session)
{
	struct event_spec *refused = refused_event(session);
	if (!refused)
		return false;
	size_t first = refused->leader;
	struct event_spec *group = &session->specs.items[first];
	size_t size = event_specs_group_size(&session->specs, first);
	if (refused == group && group->reads_group && group->attr.inherit) {
		for (size_t i = 0; i < size; i++)
			group[i].attr.inherit = false;
		return true;
	}
	if (refused == group || !refused->weak_group || group->reads_group)
		return false;
	for (size_t i = 1; i < size; i++) {
		group[i].leader = first + i;
		group[i].attr.disabled = group->attr.disabled;
		group[i].attr.enable_on_exec = group->attr.enable_on_exec;
	}
	notify(session->options.notifier, NOTICE_NOTE,
	       "the group of %s does not fit, so its events are sampled apart", group->name);
	return true;
}

static void raise_mlock_limit(void)
{
	struct rlimit limit;
	if (!getrlimit(RLIMIT_MEMLOCK, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_MEMLOCK, &limit);
	}
}

static void choose_ring_sizes(struct session *session)
{
	const struct session_options *options = &session->options;
	size_t size = ring_page_size();
	while (size < options->ring_size && size <= UINT32_MAX / 2)
		size *= 2;
	if (!options->ring_size)
		size = sampling_wanted_ring_size(&session->specs, session->target.cpus.count);
	session->ring_sizes[CHANNEL_SAMPLES] = session->wanted_ring_size = size;
	session->ring_sizes[CHANNEL_SIDE_BAND] = MAX(
		options->sampling.switch_events ? SWITCHES_RING : SIDE_BAND_RING, ring_page_size());
}

static void tell_of_compromises(const struct session *session)
{
	const struct session_options *options = &session->options;
	if (options->ring_size && session_rings_were_shrunk(session))
		notify(options->notifier, NOTICE_NOTE,
		       "the rings have %zu KB, not %zu KB, to fit the limit on locked memory\n"
		       "raise 'ulimit -l' or kernel.perf_event_mlock_kb for more",
		       session_ring_size(session) >> 10, session->wanted_ring_size >> 10);

	bool follows_children = session->specs.items[side_band_spec(session)].attr.inherit;
	for (size_t i = 0; i < session->sampler_count; i++) {
		const struct event_spec *spec = &session->specs.items[i];
		if (follows_children && spec->leader == i && spec->reads_group &&
		    !spec->attr.inherit)
			notify(options->notifier, NOTICE_WARNING,
			       "%s is not sampled in new threads and children: with :S that takes "
			       "Linux 6.12",
			       spec->name);
	}
}

bool streams_open_all(struct session *session, struct error *err)
{
	SCOPED(cpu_set) struct cpu_set present = { 0 };
	if (session->target.kind != TARGET_CPUS &&
	    !cpu_set_read(&present, session->system, "present", err) && err->os_error != ENOENT)
		return false;
	if (session->options.may_raise_limits)
		raise_mlock_limit();
	choose_ring_sizes(session);

	/* Other programs share the allowance of locked memory, so only trying tells what fits. */
	for (;;) {
		if (!fit_attrs(session, err))
			return false;
		if (open_threads(session, &present, err))
			break;
		close_all(session);
		if (!(refusal_is(err, REFUSED_MLOCK) ? shrink_rings(session)
						     : loosen_group(session)))
			return false;
	}
	tell_of_compromises(session);
	return true;
}

static bool has_stream(const struct session *session, size_t slot, size_t spec)
{
	const struct channel *channel =
		&session->slots.items[slot].channels[channel_kind_of(session, spec)];
	for (size_t i = 0; i < channel->streams.count; i++)
		if (channel->streams.items[i].spec == spec)
			return true;
	return false;
}

bool streams_open_late(struct session *session, size_t slot, bool *added, struct error *err)
{
	/* Backwards, so that side-band flows before samples do. */
	for (uint32_t spec = (uint32_t)session->specs.count; spec--;) {
		struct event_spec *leader = &session->specs.items[spec];
		if (!leads_on(session, spec, session->slots.items[slot].cpu) ||
		    has_stream(session, slot, spec))
			continue;
		if (leader->reads_group)
			return FAIL(err, STATUS_UNSUPPORTED,
				    "the counts of %s can't start anew in the same recording",
				    leader->name);
		leader->attr.enable_on_exec = false;
		*added = session->has_late_streams = true;
		for (uint32_t thread = 0; thread < thread_count(session); thread++)
			if (!open_group(session,
					(struct origin){ spec, thread, (uint32_t)slot, true }, err))
				return false;
	}
	return true;
}
