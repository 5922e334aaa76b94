/*
 * refusal: turns the kernel's bare errno into a named error with the cause and the remedy.
 * When the kernel forbids events altogether, the message has "perf_event" in it.
 */
#pragma once

#include "capture/events/event_open.h"

/* Values of error.name. */
#define REFUSED_PARANOID "paranoid"
#define REFUSED_CAPABILITY "capability"
#define REFUSED_SECCOMP "seccomp"
#define REFUSED_NO_KERNEL_SUPPORT "no-kernel-support"
#define REFUSED_OLD_KERNEL "old-kernel"
#define REFUSED_NO_PMU "no-pmu"
#define REFUSED_UNSUPPORTED "unsupported-event"
#define REFUSED_SAMPLE_RATE "sample-rate"
#define REFUSED_STACK_DEPTH "stack-depth"
#define REFUSED_MLOCK "mlock"
#define REFUSED_DESCRIPTOR_LIMIT "descriptor-limit"
#define REFUSED_BUSY "busy"
#define REFUSED_NO_TASK "no-task"
#define REFUSED_FOREIGN_PROC "foreign-proc"
#define REFUSED_NO_CPU "no-cpu"
#define REFUSED_CPU_OFFLINE "cpu-offline"
#define REFUSED_CGROUP "cgroup"
#define REFUSED_TRACEFS "tracefs"
#define REFUSED_FILTER "filter"

static inline bool refusal_is(const struct error *err, const char *name)
{
	return err->name && !strcmp(err->name, name);
}

/* Whether the place is a CPU that is not online now. */
bool place_is_offline(const struct capture_system *system, struct event_place place);

/* These fill in `err` and return false. */
bool refuse_open(const struct capture_system *system, const struct event_spec *spec,
		 struct event_place place, int os_error, struct error *err);

/* For a ring of `size` bytes that could not be mapped. EPERM is the mlock limit. */
bool refuse_map(const struct capture_system *system, size_t size, int os_error, struct error *err);
