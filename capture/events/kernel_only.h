/* kernel_only: events that fire in kernel mode alone, and so never where that mode is left out. */
#pragma once

#include "base/notice.h"
#include "capture/events/event_spec.h"

/* False where that is not certain. */
bool event_is_kernel_only(const struct capture_system *system, const struct event_spec *spec);

/* Says that the event can't fire, and how this user could make it. */
void event_tell_it_cannot_fire(const struct capture_system *system, const struct event_spec *spec,
			       const struct notifier *notifier);
