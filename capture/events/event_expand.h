/* event_expand: one written event, without its list or group, to the events that it means here. */
#pragma once

#include "capture/events/event_spec.h"

/* How much of the front of `list` is one event. */
size_t event_text_length(const char *list);

/*
 * Appends to `specs`. Copies on several PMUs are neighbours and share `family`; every event leads
 * itself. `group_modifiers` add to the event's own.
 */
MUST_CHECK bool event_expand(struct event_specs *specs, const struct capture_system *system,
			     const struct pmu_list *pmus, const char *text,
			     const char *group_modifiers, struct error *err);
