#include "base/text.h"
#include "capture/sampling/session_state.h"
#include "capture/sampling/synthesize.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

/* For an event that is open nowhere yet. The kernel counts its ids up from 1. */
#define FIRST_SPARE_ID BIT(62)

static bool resolve_target(struct session *session, struct error *err)
{
	struct target_request *request = &session->options.target;
	if (session->options.own_thread) {
		snprintf(session->own_tid, sizeof session->own_tid, "%d", (int)gettid());
		*request = (struct target_request){ .tids = session->own_tid,
						    .cpus = request->cpus,
						    .no_inherit = true };
	}
	return target_resolve(&session->target, request, session->system, session->options.notifier,
			      err);
}

static bool choose_events(struct session *session, struct error *err)
{
	const struct session_options *options = &session->options;
	for (size_t i = 0; i < options->event_count; i++)
		if (!event_specs_parse(&session->specs, session->system, options->events[i], err))
			return false;
	if (!session->specs.count &&
	    !event_specs_add_default(&session->specs, session->system, err))
		return false;
	session->sampler_count = session->specs.count;

	struct sampling sampling = options->sampling;
	if (session->target.kind == TARGET_CPUS || options->target.cpus)
		sampling.fields |= SAMPLE_CPU;
	bool identified = session->sampler_count > 1 || session->target.processes.count;
	return target_place_events(&session->target, &session->specs, session->system, err) &&
	       sampling_configure(&sampling, &session->specs, identified, session->system, err);
}

/* Addresses of data need its mappings, and so does perf's unwinder. */
static bool needs_data_maps(const struct session *session)
{
	for (size_t i = 0; i < session->sampler_count; i++) {
		const struct perf_event_attr *attr = &session->specs.items[i].attr;
		if ((attr->sample_type & SAMPLE_ADDR) ||
		    ((attr->sample_type & SAMPLE_STACK_USER) && attr->exclude_callchain_user))
			return true;
	}
	return false;
}

static void ask_for_side_band(struct perf_event_attr *attr, bool data_maps)
{
	attr->mmap = attr->mmap2 = attr->build_id = true;
	attr->comm = attr->comm_exec = attr->task = attr->ksymbol = true;
	attr->mmap_data = data_maps;
}

static bool add_followers(struct session *session, struct error *err)
{
	struct event_specs *specs = &session->specs;
	for (int i = 0; i < 1 + session->options.sampling.switch_events; i++) {
		if (!event_specs_add_dummy(specs, err))
			return false;
		struct perf_event_attr *attr = &specs->items[specs->count - 1].attr;
		sampling_configure_follower(attr, &specs->items[0].attr);
		if (i)
			attr->context_switch = true;
		else
			ask_for_side_band(attr, needs_data_maps(session));
	}
	return true;
}

static bool plan_starts(struct session *session, struct error *err)
{
	const struct target_request *request = &session->options.target;
	session->states = calloc(session->specs.count, sizeof *session->states);
	if (!session->states)
		return FAIL_MEMORY(err);
	for (size_t i = 0; i < session->specs.count; i++) {
		struct event_spec *spec = &session->specs.items[i];
		struct spec_state *state = &session->states[i];
		bool follows_task = session->target.kind != TARGET_CPUS && spec->kind != PMU_UNCORE;
		bool is_side_band = i == side_band_spec(session);
		state->on_exec = follows_task && session->target.kind == TARGET_COMMAND &&
				 (is_side_band || !(request->start_paused || request->delay_ns));
		state->enabled = is_side_band || state->on_exec;
		spec->attr.inherit = follows_task && !request->no_inherit;
		if (spec->leader == i) {
			spec->attr.enable_on_exec = state->on_exec;
			spec->attr.disabled = state->on_exec || !is_side_band;
		}
	}
	return true;
}

/* The first event stands for the side-band too, so its attr tells what that holds. */
static void describe_attr(const struct session *session, size_t index, struct attr *described)
{
	struct perf_event_attr attr = session->specs.items[index].attr;
	for (size_t i = session->sampler_count; !index && i < session->specs.count; i++) {
		const struct perf_event_attr *follower = &session->specs.items[i].attr;
		attr.mmap |= follower->mmap;
		attr.mmap2 |= follower->mmap2;
		attr.mmap_data |= follower->mmap_data;
		attr.build_id |= follower->build_id;
		attr.comm |= follower->comm;
		attr.comm_exec |= follower->comm_exec;
		attr.task |= follower->task;
		attr.ksymbol |= follower->ksymbol;
		attr.context_switch |= follower->context_switch;
	}
	attr_decode((struct bytes){ (const uint8_t *)&attr, MIN(attr.size, sizeof attr) },
		    HOST_BIG_ENDIAN, described);
}

/* The first id is always one of the event's own, not one of side-band. */
static void gather_ids(const struct session *session, size_t index, struct buffer *ids)
{
	for (int kind = CHANNEL_SAMPLES; kind >= (index ? CHANNEL_SAMPLES : CHANNEL_SIDE_BAND);
	     kind--) {
		for (size_t slot = 0; slot < session->slots.count; slot++) {
			const struct channel *channel = &session->slots.items[slot].channels[kind];
			for (size_t i = 0; i < channel->streams.count; i++)
				if (kind == CHANNEL_SIDE_BAND ||
				    channel->streams.items[i].spec == index)
					buffer_append_uint(ids, channel->streams.items[i].id, 8);
		}
		if (!ids->size)
			buffer_append_uint(ids, FIRST_SPARE_ID + index, 8);
	}
}

static bool describe_events(struct session *session, struct error *err)
{
	session->events.big_endian = HOST_BIG_ENDIAN;
	for (size_t i = 0; i < session->sampler_count; i++) {
		SCOPED(buffer) struct buffer ids = { .big_endian = HOST_BIG_ENDIAN };
		gather_ids(session, i, &ids);
		if (ids.failed)
			return FAIL_MEMORY(err);
		struct attr attr;
		describe_attr(session, i, &attr);
		struct event *event = event_list_add(
			&session->events, &attr,
			(struct words){ ids.data, ids.size / 8, HOST_BIG_ENDIAN }, err);
		if (!event ||
		    !event_set_name(&session->events, event, session->specs.items[i].name, err))
			return false;
		session->specs.items[i].opened = true;
	}
	return true;
}

static struct synthesis synthesis_for(struct session *session, uint64_t time)
{
	return (struct synthesis){
		.system = session->system,
		.notifier = session->options.notifier,
		.event = event_of(session, 0),
		.time = time,
		.data_maps = needs_data_maps(session),
		.out = &session->made_up,
	};
}

bool session_describe_tasks(struct session *session, uint64_t time, struct error *err)
{
	const struct target *target = &session->target;
	struct synthesis synthesis = synthesis_for(session, time);
	if (target->kind == TARGET_CPUS)
		return synthesize_all_processes(&synthesis, err);
	if (target->kind == TARGET_COMMAND)
		return synthesize_process(&synthesis, session->options.command_pid, err);

	struct map seen = { 0 };
	bool ok = true;
	for (size_t i = 0; ok && i < target->threads.count; i++) {
		pid_t pid = target->threads.items[i].pid;
		if (map_get(&seen, (uint64_t)pid) == NO_INDEX)
			ok = (map_put(&seen, (uint64_t)pid, 0) || FAIL_MEMORY(err)) &&
			     synthesize_process(&synthesis, pid, err);
	}
	map_free(&seen);
	return ok;
}

static bool samples_kernel(const struct session *session)
{
	for (size_t i = 0; i < session->sampler_count; i++)
		if (!session->specs.items[i].attr.exclude_kernel)
			return true;
	return false;
}

/* Side-band flows by now, so whatever this misses is reported by the kernel. */
static bool describe_what_runs(struct session *session, struct error *err)
{
	struct synthesis synthesis = synthesis_for(session, 0);
	if (samples_kernel(session) && !synthesize_kernel(&synthesis, err))
		return false;
	if (session->target.kind != TARGET_COMMAND)
		return session_describe_tasks(session, 0, err);
	/* Sampling starts a moment before the exec names the command. */
	return synthesize_name(&synthesis, session->options.command_pid,
			       text_base_name(session->options.target.command[0]), err);
}

struct session *session_open(const struct session_options *options, struct error *err)
{
	struct session *session = calloc(1, sizeof *session);
	if (!session) {
		error_set_no_memory(err);
		return NULL;
	}
	session->options = *options;
	session->system = options->system ? options->system : &real_system;
	session->opener = (struct event_opener){ session->system, options->notifier,
						 options->may_raise_limits };
	session->made_up.big_endian = session->patched.big_endian = HOST_BIG_ENDIAN;
	session->side_band_poll = epoll_create1(EPOLL_CLOEXEC);
	if ((session->side_band_poll >= 0 || FAIL_OS(err, errno, "can't make an epoll set")) &&
	    resolve_target(session, err) && choose_events(session, err) &&
	    add_followers(session, err) && plan_starts(session, err) &&
	    streams_open_all(session, err) && describe_events(session, err) &&
	    watch_refresh(session, err) && describe_what_runs(session, err))
		return session;
	session_close(session);
	return NULL;
}

void session_close(struct session *session)
{
	if (!session)
		return;
	if (session->side_band_poll >= 0)
		close(session->side_band_poll);
	for (size_t i = 0; i < session->slots.count; i++)
		streams_close_slot(session, &session->slots.items[i]);
	free(session->slots.items);
	free(session->origins.items);
	free(session->descriptors.items);
	free(session->polled.items);
	free(session->states);
	map_free(&session->origin_by_id);
	map_free(&session->chosen_thread);
	buffer_free(&session->made_up);
	buffer_free(&session->joined);
	buffer_free(&session->patched);
	event_list_free(&session->events);
	event_specs_free(&session->specs);
	target_free(&session->target);
	free(session);
}

const struct event_list *session_events(const struct session *session)
{
	return &session->events;
}

const struct event_specs *session_specs(const struct session *session)
{
	return &session->specs;
}

const struct target *session_target(const struct session *session)
{
	return &session->target;
}

size_t session_ring_size(const struct session *session)
{
	return session->ring_sizes[CHANNEL_SAMPLES];
}

bool session_rings_were_shrunk(const struct session *session)
{
	return session_ring_size(session) < session->wanted_ring_size;
}

static bool set_enabled(struct session *session, size_t spec, bool enabled, struct error *err)
{
	session->states[spec].enabled = enabled;
	return streams_apply_state(session, spec, err);
}

static bool is_called(const struct event_spec *spec, const char *name)
{
	/* The name may have gained ":u" since the user typed it. */
	size_t length = strlen(name);
	return !strcmp(spec->name, name) || (!strncmp(spec->family_name, name, length) &&
					     strchr(":", spec->family_name[length]));
}

/* A group starts and stops with its leader. */
static bool switch_events(struct session *session, const char *name, bool enabled,
			  struct error *err)
{
	if (session->is_stopped)
		return FAIL(err, STATUS_USAGE, "the session has stopped");
	bool found = false;
	for (size_t i = 0; i < session->specs.count; i++) {
		const struct event_spec *spec = &session->specs.items[i];
		if (name ? i >= session->sampler_count || !is_called(spec, name)
			 : i == side_band_spec(session) || spec->leader != i)
			continue;
		found = true;
		if (!set_enabled(session, spec->leader, enabled, err))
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

bool session_start(struct session *session, struct error *err)
{
	for (size_t i = 0; i < session->specs.count; i++)
		if (session->specs.items[i].leader == i && !session->states[i].enabled &&
		    !set_enabled(session, i, true, err))
			return false;
	return true;
}

bool session_stop(struct session *session, struct error *err)
{
	if (session->is_stopped)
		return true;
	bool ok = session_disable(session, NULL, err) &&
		  set_enabled(session, side_band_spec(session), false, err);
	session->is_stopped = true;
	return ok;
}
