/* event_terms: applies the terms between an event's slashes, and the modifiers after it. */
#pragma once

#include "capture/events/event_spec.h"

#define MODIFIER_LETTERS "ukhGHIpPSDeW"

/*
 * Terms may name the format fields and events of `pmu`, which is NULL for an event such as
 * cpu-clock/period=1/. A name= term sets spec->name.
 */
MUST_CHECK bool event_apply_terms(struct event_spec *spec, const struct capture_system *system,
				  const struct pmu *pmu, const char *terms, struct error *err);

MUST_CHECK bool event_apply_modifiers(struct event_spec *spec, const char *modifiers,
				      struct error *err);

static inline bool are_modifiers(const char *text)
{
	return !text[strspn(text, MODIFIER_LETTERS)];
}

/* Makes `spec` an event of `pmu`, without changing what it measures. */
MUST_CHECK bool event_bind_to_pmu(struct event_spec *spec, const struct pmu *pmu,
				  struct error *err);
