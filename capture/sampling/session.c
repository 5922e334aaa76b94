/* Joins the parts of a session, and steps them through opening, passes and stopping. */
#include "capture/sampling/session.h"

#include "base/libc.h"
#include "base/text.h"
#include "capture/sampling/drain.h"
#include "capture/sampling/hotplug.h"
#include "capture/sampling/lost_records.h"
#include "capture/sampling/stored_events.h"
#include "capture/sampling/synthesize.h"

#include <stdio.h>

enum pass_state {
	BETWEEN_PASSES,
	IN_PASS,
	IN_LAST_PASS, /* begun after the stop, so it ends with the totals of loss */
};

/* No part sees this struct. Each is given the parts that it needs. */
struct session {
	struct session_options options;
	struct target target;
	struct event_plan plan;
	struct ring_set rings;
	struct attacher attacher;
	struct event_list events;
	struct wakeups wakeups;
	struct hotplug hotplug;
	struct drain drain;

	enum pass_state pass;
	bool is_stopped, gave_loss_totals;
};

static bool resolve_target(struct target *target, struct session_options *options,
			   struct error *err)
{
	char own_tid[16];
	if (options->own_thread)
		options->target =
			(struct target_request){ .cpus = options->target.cpus, .no_inherit = true };
	struct target_request request = options->target;
	if (options->own_thread) {
		snprintf(own_tid, sizeof own_tid, "%d", (int)own_thread_id());
		request.tids = own_tid;
	}
	return target_resolve(target, &request, options->system, options->notifier, err);
}

static bool open_events(struct session *session, struct error *err)
{
	struct event_plan *plan = &session->plan;
	if (!ring_set_init(&session->rings, plan, session->options.system, err))
		return false;
	session->attacher =
		attacher_for(&session->options, &session->target, plan, &session->rings);

	/* If the kernel refuses both, the message should name the user's event and no sentinel. */
	struct error hotplug_err;
	bool is_watching = hotplug_start(&session->hotplug, &session->attacher, &hotplug_err);
	if (!attach_all(&session->attacher, err))
		return false;
	if (!is_watching) {
		*err = hotplug_err;
		return false;
	}

	/* The attrs get stored now, so an instance that opens later may not change them. */
	for (size_t i = 0; i < plan->sampler_count; i++)
		plan->specs.items[i].opened = true;
	session->drain = drain_over(&session->rings, &session->events,
				    session->attacher.may_have_duplicates);
	return stored_events_make(&session->events, &session->rings, err) &&
	       wakeups_refresh(&session->wakeups, &session->rings, err);
}

static struct synthesis synthesis_at(struct session *session, uint64_t time)
{
	return (struct synthesis){
		.system = session->options.system,
		.notifier = session->options.notifier,
		.event = session->events.all.items[0],
		.time = time,
		.data_maps = event_plan_needs_data_maps(&session->plan),
		.out = &session->drain.synthesized,
	};
}

/* Side-band is being recorded by now, so the kernel reports whatever changes meanwhile. */
static bool synthesize_what_runs(struct session *session, struct error *err)
{
	const struct session_options *options = &session->options;
	struct synthesis synthesis = synthesis_at(session, 0);
	if (event_plan_samples_kernel(&session->plan) && !synthesize_kernel(&synthesis, err))
		return false;
	if (session->target.kind != TARGET_COMMAND)
		return synthesize_target(&synthesis, &session->target, options->command_pid, err);
	/* Sampling starts a moment before the exec names the command. */
	return synthesize_name(&synthesis, options->command_pid,
			       text_base_name(options->target.command[0]), err);
}

struct session *session_open(const struct session_options *options, struct error *err)
{
	struct session *session = calloc(1, sizeof *session);
	if (!session) {
		error_set_no_memory(err);
		return NULL;
	}
	session->options = *options;
	if (!options->system)
		session->options.system = &real_system;
	if (wakeups_open(&session->wakeups, err) &&
	    resolve_target(&session->target, &session->options, err) &&
	    event_plan_make(&session->plan, &session->options, &session->target, err) &&
	    open_events(session, err) && synthesize_what_runs(session, err))
		return session;
	session_close(session);
	return NULL;
}

void session_close(struct session *session)
{
	if (!session)
		return;
	drain_free(&session->drain);
	hotplug_free(&session->hotplug);
	wakeups_close(&session->wakeups);
	event_list_free(&session->events);
	ring_set_free(&session->rings);
	event_specs_free(&session->plan.specs);
	target_free(&session->target);
	free(session);
}

const struct event_list *session_events(const struct session *session)
{
	return &session->events;
}

const struct event_specs *session_specs(const struct session *session)
{
	return &session->plan.specs;
}

const struct target *session_target(const struct session *session)
{
	return &session->target;
}

size_t session_ring_size(const struct session *session)
{
	return session->attacher.sizes.of[RING_SAMPLES];
}

bool session_rings_were_shrunk(const struct session *session)
{
	return ring_sizes_were_shrunk(&session->attacher.sizes);
}

size_t session_descriptors(const struct session *session, const struct session_descriptor **list)
{
	*list = session->wakeups.offered.items;
	return session->wakeups.offered.count;
}

static bool is_called(const struct event_spec *spec, const char *name)
{
	/* The name may have gained ":u" since the user typed it. */
	size_t length = strlen(name);
	return !strcmp(spec->name, name) || (!strncmp(spec->family_name, name, length) &&
					     strchr(":", spec->family_name[length]));
}

/* No name stands for every group but side-band, which is recorded also while paused. */
static bool is_meant(const struct event_plan *plan, size_t index, const char *name)
{
	const struct event_spec *spec = &plan->specs.items[index];
	if (name)
		return event_plan_ring_of(plan, index) == RING_SAMPLES && is_called(spec, name);
	return spec->leader == index && index != event_plan_side_band(plan);
}

/* A group starts and stops with its leader. */
static bool switch_events(struct session *session, const char *name, bool enabled,
			  struct error *err)
{
	if (session->is_stopped)
		return FAIL(err, STATUS_USAGE, "the session has stopped");
	const struct event_plan *plan = &session->plan;
	bool found = false;
	for (size_t i = 0; i < plan->specs.count; i++) {
		if (!is_meant(plan, i, name))
			continue;
		found = true;
		if (!ring_set_enable(&session->rings, plan->specs.items[i].leader, enabled, err))
			return false;
	}
	return found || FAIL(err, STATUS_USAGE, "no event is called '%s'", name);
}

bool session_enable(struct session *session, const char *event, struct error *err)
{
	return switch_events(session, event, true, err);
}

bool session_disable(struct session *session, const char *event, struct error *err)
{
	return switch_events(session, event, false, err);
}

const struct event *session_switch_event(const struct session *session)
{
	size_t spec = session->plan.switch_sampler;
	return spec ? session->events.all.items[spec] : NULL;
}

bool session_samples_switches(const struct session *session)
{
	size_t spec = session->plan.switch_sampler;
	return spec && ring_set_is_enabled(&session->rings, spec);
}

bool session_sample_switches(struct session *session, bool is_wanted, struct error *err)
{
	size_t spec = session->plan.switch_sampler;
	return !spec || session->is_stopped ||
	       ring_set_enable(&session->rings, spec, is_wanted, err);
}

bool session_take_gap(struct session *session, uint64_t *from)
{
	*from = session->drain.gap_from;
	session->drain.gap_from = UINT64_MAX;
	return *from != UINT64_MAX;
}

void session_forget_thread(struct session *session, int32_t tid)
{
	duplicate_filter_forget(&session->drain.duplicates, &session->rings, tid);
}

bool session_start(struct session *session, struct error *err)
{
	const struct event_specs *specs = &session->plan.specs;
	for (size_t i = 0; i < specs->count; i++)
		if (specs->items[i].leader == i && !ring_set_is_enabled(&session->rings, i) &&
		    !ring_set_enable(&session->rings, i, true, err))
			return false;
	return true;
}

bool session_stop(struct session *session, struct error *err)
{
	if (session->is_stopped)
		return true;
	bool ok =
		session_disable(session, NULL, err) &&
		ring_set_enable(&session->rings, event_plan_side_band(&session->plan), false, err);
	session->is_stopped = true;
	return ok;
}

static bool begin_pass(struct session *session, struct error *err)
{
	if (!wakeups_skip_hangups(&session->wakeups, &session->rings, err) ||
	    (!session->is_stopped && !hotplug_check(&session->hotplug, err)))
		return false;
	drain_begin_pass(&session->drain);
	session->pass = session->is_stopped ? IN_LAST_PASS : IN_PASS;
	return true;
}

/* 0, which stands for the start of the recording, if the events' clock can't be read from here. */
static uint64_t event_time_now(const struct perf_event_attr *attr)
{
	return attr->use_clockid ? system_clock_ns(attr->clockid) : 0;
}

static bool end_pass(struct session *session, struct error *err)
{
	session->pass = BETWEEN_PASSES;
	if (session->is_stopped || !session->hotplug.needs_repair)
		return true;
	struct synthesis synthesis =
		synthesis_at(session, event_time_now(&session->plan.specs.items[0].attr));
	bool added = false;
	if (!hotplug_repair(&session->hotplug, &session->wakeups, &added, err))
		return false;
	/* What started or was mapped on a CPU before its events opened has left no record. */
	return !added ||
	       synthesize_target(&synthesis, &session->target, session->options.command_pid, err);
}

bool session_next(struct session *session, const struct raw_record **raw, struct error *err)
{
	struct drain *drain = &session->drain;
	*raw = NULL;
	if ((session->pass == BETWEEN_PASSES && !begin_pass(session, err)) ||
	    !drain_next(drain, raw, err))
		return false;
	if (!*raw && session->pass == IN_LAST_PASS && !session->gave_loss_totals) {
		session->gave_loss_totals = true;
		if (!lost_records_synthesize_totals(
			    &session->rings, &session->events, &drain->reported_loss,
			    session->options.stays_on, &drain->synthesized, err) ||
		    !drain_next(drain, raw, err))
			return false;
	}
	return *raw || end_pass(session, err);
}

bool session_drain(struct session *session, session_sink *sink, void *context, struct error *err)
{
	for (;;) {
		const struct raw_record *raw;
		if (!session_next(session, &raw, err))
			return false;
		if (!raw)
			return true;
		if (!sink(context, raw, err))
			return false;
	}
}

bool session_count_loss(struct session *session, struct session_loss *loss, struct error *err)
{
	return lost_records_count(&session->rings, &session->drain.reported_loss, loss, err);
}
