/* event_expand: turns one event of an -e list into the events that it means on this machine. */
#pragma once

#include "capture/events/event_spec.h"

/* The length of the first event in `list`. */
size_t event_text_length(const char *list);

/*
 * Appends to `specs`. Copies on several PMUs are neighbours and share `family`; every event leads
 * itself. `group_modifiers` add to the event's own.
 */
MUST_CHECK bool event_expand(struct event_specs *specs, const struct capture_system *system,
			     const struct pmu_list *pmus, const char *text,
			     const char *group_modifiers, struct error *err);
