/* Keeps a session's descriptors and CPUs current, as threads end and CPUs come and go. */
#include "capture/events/refusal.h"
#include "capture/sampling/session_state.h"

#include <errno.h>
#include <sys/epoll.h>
#include <time.h>

enum {
	CPU_CHECK_MS = 100,
	CPU_CHECK_MS_PER_CPU = 2, /* a check interrupts each CPU, so large machines get fewer */
};

/* -1 once all that write to it have hung up. */
static int watched_fd(const struct channel *channel)
{
	return channel->watched < channel->streams.count
		       ? channel->streams.items[channel->watched].fd
		       : -1;
}

static bool watch_side_band(const struct session *session, int fd, struct error *err)
{
	struct epoll_event wanted = { .events = EPOLLIN };
	return fd < 0 || !epoll_ctl(session->side_band_poll, EPOLL_CTL_ADD, fd, &wanted) ||
	       errno == EEXIST || FAIL_OS(err, errno, "can't watch a ring");
}

bool watch_refresh(struct session *session, struct error *err)
{
	size_t slot_count = session->slots.count;
	if (!ARRAY_RESERVE(&session->descriptors, slot_count + 1) ||
	    !ARRAY_RESERVE(&session->polled, CHANNEL_KINDS * slot_count))
		return FAIL_MEMORY(err);
	session->descriptors.count = session->polled.count = 0;
	for (size_t i = 0; i < slot_count; i++) {
		const struct cpu_slot *slot = &session->slots.items[i];
		for (int kind = 0; kind < CHANNEL_KINDS; kind++)
			session->polled.items[session->polled.count++] =
				(struct pollfd){ watched_fd(&slot->channels[kind]), POLLIN };
		int fd = watched_fd(&slot->channels[CHANNEL_SAMPLES]);
		if (fd >= 0)
			session->descriptors.items[session->descriptors.count++] =
				(struct session_descriptor){ fd, slot->cpu };
		if (!watch_side_band(session, watched_fd(&slot->channels[CHANNEL_SIDE_BAND]), err))
			return false;
	}
	session->descriptors.items[session->descriptors.count++] =
		(struct session_descriptor){ session->side_band_poll, -1 };
	return true;
}

size_t session_descriptors(const struct session *session, const struct session_descriptor **list)
{
	*list = session->descriptors.items;
	return session->descriptors.count;
}

/* A stream whose threads have all ended stays ready for ever. Any other of its ring wakes alike. */
static bool pass_over_hangups(struct session *session, struct error *err)
{
	if (poll(session->polled.items, session->polled.count, 0) < 0)
		return errno == EINTR || FAIL_OS(err, errno, "can't poll the rings");
	bool changed = false;
	for (size_t i = 0; i < session->polled.count; i++) {
		const struct pollfd *polled = &session->polled.items[i];
		if (!(polled->revents & (POLLHUP | POLLERR)))
			continue;
		if (i % CHANNEL_KINDS == CHANNEL_SIDE_BAND &&
		    epoll_ctl(session->side_band_poll, EPOLL_CTL_DEL, polled->fd, NULL))
			return FAIL_OS(err, errno, "can't stop watching a ring");
		session->slots.items[i / CHANNEL_KINDS].channels[i % CHANNEL_KINDS].watched++;
		changed = true;
	}
	return !changed || watch_refresh(session, err);
}

/*
 * Going offline detaches a CPU's events without a word, and it may be back before the list of
 * online CPUs is read. What shows it is that their time has stopped.
 */
static bool check_pulse(struct session *session, struct cpu_slot *slot, struct error *err)
{
	const struct channel *channel = &slot->channels[CHANNEL_SIDE_BAND];
	for (size_t i = 0; i < channel->streams.count; i++) {
		struct stream_counts before, after;
		const struct stream *stream = &channel->streams.items[i];
		if (stream->spec != side_band_spec(session))
			continue;
		if (!stream_read(session, stream, &before, err) ||
		    !stream_read(session, stream, &after, err))
			return false;
		/* Two reads in a row could fall within one tick of a coarse clock. */
		bool has_stopped = before.enabled_ns == after.enabled_ns;
		slot->is_dead = has_stopped && slot->enabled_ns == after.enabled_ns;
		slot->enabled_ns = after.enabled_ns;
		if (has_stopped && !slot->is_dead)
			session->next_cpu_check_ns = system_now_ns() + 10 * UINT64_C(1000000);
	}
	session->cpus_changed |= slot->is_dead;
	return true;
}

static bool check_cpus(struct session *session, struct error *err)
{
	SCOPED(cpu_set) struct cpu_set before = { 0 };
	if (!cpu_set_copy(&before, &session->target.online))
		return FAIL_MEMORY(err);
	if (!target_rescan_cpus(&session->target, session->system, err))
		return false;
	session->cpus_changed |= !cpu_set_equal(&before, &session->target.online);
	for (size_t i = 0; session->target.kind == TARGET_CPUS && i < session->slots.count; i++)
		if (!check_pulse(session, &session->slots.items[i], err))
			return false;
	return true;
}

bool watch_look(struct session *session, struct error *err)
{
	if (!pass_over_hangups(session, err))
		return false;
	uint64_t now = system_now_ns();
	if (session->is_stopped || now < session->next_cpu_check_ns)
		return true;
	session->next_cpu_check_ns =
		now + MAX(CPU_CHECK_MS, CPU_CHECK_MS_PER_CPU * session->slots.count) * 1000000;
	return check_cpus(session, err);
}

static bool retire_slot(struct session *session, struct cpu_slot *slot, struct error *err)
{
	for (int kind = 0; kind < CHANNEL_KINDS; kind++) {
		for (size_t i = 0; i < slot->channels[kind].streams.count; i++) {
			const struct stream *stream = &slot->channels[kind].streams.items[i];
			struct stream_counts counts;
			if (!stream_read(session, stream, &counts, err))
				return false;
			session->states[stream->spec].lost_when_closed += counts.lost;
		}
	}
	/* Closing would not do this while a forked process shares the descriptor. */
	epoll_ctl(session->side_band_poll, EPOLL_CTL_DEL,
		  watched_fd(&slot->channels[CHANNEL_SIDE_BAND]), NULL);
	streams_close_slot(session, slot);
	return true;
}

/* A CPU that can't be opened costs its samples, which the user is told; the rest go on. */
static bool complete_cpu(struct session *session, int cpu, bool *any_added, struct error *err)
{
	const struct notifier *notifier = session->options.notifier;
	uint32_t index = streams_slot_of(session, cpu);
	if (index == NO_INDEX)
		return FAIL_MEMORY(err);
	struct cpu_slot *slot = &session->slots.items[index];
	bool added = false;
	if (slot->given_up)
		return true;
	if (!streams_open_late(session, index, &added, err)) {
		/* A CPU is listed as online a moment before it takes events. */
		slot->given_up = !refusal_is(err, REFUSED_CPU_OFFLINE);
		session->cpus_changed |= !slot->given_up;
		if (slot->given_up)
			notify(notifier, NOTICE_WARNING,
			       "CPU %d came online, but is not sampled: %s", cpu, err->message);
	} else if (added && session->target.kind == TARGET_CPUS) {
		notify(notifier, NOTICE_NOTE, "CPU %d came online, and is recorded from now on",
		       cpu);
	} else if (added) {
		notify(notifier, NOTICE_WARNING,
		       "CPU %d came online; tasks that the target has started so far are not "
		       "sampled on it",
		       cpu);
	}
	*any_added |= added;
	return true;
}

/* 0, which stands for the start, if the events' clock can't be read from here. */
static uint64_t event_time_now(const struct session *session)
{
	const struct perf_event_attr *attr = &session->specs.items[0].attr;
	struct timespec now;
	if (!attr->use_clockid || clock_gettime(attr->clockid, &now))
		return 0;
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

bool watch_repair(struct session *session, struct error *err)
{
	if (!session->cpus_changed || session->is_stopped)
		return true;
	session->cpus_changed = false;
	for (size_t i = 0; i < session->slots.count; i++)
		if (session->slots.items[i].is_dead &&
		    !retire_slot(session, &session->slots.items[i], err))
			return false;
	if (!event_specs_place(&session->specs, session->system, &session->target.cpus, err) &&
	    !refusal_is(err, REFUSED_NO_CPU))
		return false;

	uint64_t time = event_time_now(session);
	bool added = false;
	for (size_t i = 0; i < session->target.online.count; i++)
		if (!complete_cpu(session, session->target.online.items[i], &added, err))
			return false;
	/* What was started or mapped there before it was noticed has left no record. */
	return watch_refresh(session, err) &&
	       (!added || session_describe_tasks(session, time, err));
}
