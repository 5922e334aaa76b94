/*
 * event_open: opens one event in one place, giving up what this kernel or this user can't have.
 *
 * The first open of an event may change its attr and its name; after that both are fixed, so the
 * attr always describes every descriptor. What may be given up:
 *   - features that an older kernel lacks, newest first: PERF_FORMAT_LOST, build_id, cgroup,
 *     ksymbol and bpf_event, sample_max_stack, use_clockid, mmap2 and comm_exec;
 *   - exclude_guest, unless it was asked for, and precision, for :P;
 *   - kernel mode, unless modes were named: with a note, and ":u" on the name;
 *   - `cycles` for `cpu-clock`, if it may_use_clock. On a hybrid machine each copy keeps its CPUs.
 * Anything else is a refusal: see refusal.h.
 */
#pragma once

#include "base/notice.h"
#include "capture/events/event_spec.h"

/* Set the first three, and zero the rest. One serves all events of a session. */
struct event_opener {
	const struct capture_system *system;
	const struct notifier *notifier;
	bool may_raise_descriptor_limit; /* the soft RLIMIT_NOFILE, once it is hit */

	uint32_t missing_features;
	bool noted_user_only, noted_clock;
};

struct event_place {
	int pid;      /* a thread, 0 for the caller, -1 for all; or a cgroup's descriptor */
	int cpu;      /* -1 for any */
	int group_fd; /* -1 for a leader */
	bool is_cgroup;
};

/*
 * A close-on-exec descriptor with the event's filter set, or -1. err->os_error is ESRCH for a
 * thread that has just ended, and err->name is REFUSED_CPU_OFFLINE for a CPU that has just gone.
 */
int event_open(struct event_opener *opener, struct event_spec *spec, struct event_place place,
	       struct error *err);

/*
 * When a thread starts another, the kernel may swap their sets of events, and then refuses to add
 * to a group that was begun before. It swaps no sets that differ, so this opens an event that is
 * not inherited. Close it once the group is open. -1 if the place needs none, or it can't be
 * opened.
 */
int event_prevent_swap(struct event_opener *opener, struct event_place place);

/* Adds a software `dummy` event named "dummy:u", which any user may open, to carry side-band. */
MUST_CHECK bool event_specs_add_dummy(struct event_specs *specs, struct error *err);
