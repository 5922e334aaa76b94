/*
 * event_plan: the events that a session opens, with their attrs.
 *
 * The samplers, which the user chose, come first. Then comes a dummy event that carries side-band,
 * and one for context switches if those were asked for.
 */
#pragma once

#include "capture/sampling/session_options.h"

enum ring_kind {
	RING_SIDE_BAND,
	RING_SAMPLES,
	RING_SWITCH_SAMPLES, /* apart, so that a storm of switches pushes nothing else out */
	RING_KINDS,
};

struct event_plan {
	struct event_specs specs;
	size_t sampler_count;
	size_t switch_sampler; /* the last of the samplers, for --wall; or 0 */
};

/* Free `specs` even on failure. */
MUST_CHECK bool event_plan_make(struct event_plan *plan, const struct session_options *options,
				const struct target *target, struct error *err);

static inline size_t event_plan_side_band(const struct event_plan *plan)
{
	return plan->sampler_count;
}

static inline bool event_plan_is_sampler(const struct event_plan *plan, size_t spec)
{
	return spec < plan->sampler_count;
}

static inline enum ring_kind event_plan_ring_of(const struct event_plan *plan, size_t spec)
{
	if (!event_plan_is_sampler(plan, spec))
		return RING_SIDE_BAND;
	return spec && spec == plan->switch_sampler ? RING_SWITCH_SAMPLES : RING_SAMPLES;
}

/* The sampler that an event's records are stored under: itself, or the first for a dummy. */
static inline size_t event_plan_sampler_of(const struct event_plan *plan, size_t spec)
{
	return event_plan_is_sampler(plan, spec) ? spec : 0;
}

/* Whether it needs no enabling: it runs once it is open, or from the command's exec. */
bool event_plan_starts_by_itself(const struct event_plan *plan, size_t spec);

bool event_plan_samples_kernel(const struct event_plan *plan);

/* Whether mappings that are not executable must be recorded too. */
bool event_plan_needs_data_maps(const struct event_plan *plan);

/*
 * After the kernel refused an event: splits its group if that is weak (:W), or drops inheritance
 * from a group that its leader reads (:S). False if there is nothing to give up.
 */
bool event_plan_loosen_group(struct event_plan *plan, const struct notifier *notifier);

/* Warns of each group that has lost its inheritance in that way. */
void event_plan_warn_of_lost_inheritance(const struct event_plan *plan,
					 const struct notifier *notifier);
