/* counter_private: the state that counter_open.c builds and counter.c reads. */
#pragma once

#include "capture/counting/counter.h"
#include "capture/cpu_watch.h"

/* One descriptor. */
struct counter_member {
	int fd;
	size_t part;
	struct counter_reading zero; /* what it read at the last reset */
};

/* Members that are scheduled and read together: `count` of them from `first`, which leads. */
struct counter_group {
	size_t first, count;
	int cpu;
	bool waits_for_exec;
	bool ends_with_cpu; /* the kernel ends a whole CPU's events for good when it goes offline */
	bool evicted;	    /* it is pinned, and lost its counter */
};

/*
 * What is scaled as one: an event on one whole CPU, or for one thread. A thread's event may be
 * opened in slices, one for each CPU. Every slice is enabled whenever the thread runs, but only one
 * can be running, so scaling each by itself would overcount.
 */
struct counter_part {
	size_t row;
	size_t slices;		/* 0 if it is not sliced */
	bool never_multiplexed; /* its groups need no hardware counter */

	/* Worked out by each read: */
	bool has_sum;
	struct counter_reading sum;
	struct counter_total trouble;
};

struct counter_row {
	size_t family;
	int cpu;
	struct counter_thread thread;
	const struct event_spec *spec;
	char *cgroup;
	bool opened;
	bool lacks_a_pmu;   /* unsupported on one of its PMUs, at least */
	bool bound_to_cpus; /* it would miss a CPU that came later */
};

struct counters {
	const struct capture_system *system;
	struct event_specs specs;
	ARRAY(struct counter_row) rows; /* by family, then CPU or thread */
	ARRAY(struct counter_part) parts;
	ARRAY(struct counter_group) groups;
	ARRAY(struct counter_member) members;
	ARRAY(struct counter_slot) slots; /* one for each member */
	ARRAY(uint64_t) words;		  /* room to read the largest group */

	struct cpu_watch cpu_watch;
	struct cpu_set online, chosen; /* at opening */
	bool watches_cpus, missed_a_cpu;

	bool may_lack_threads;

	bool running;
	uint64_t started_ns, elapsed_ns, elapsed_at_read_ns, elapsed_at_reset_ns;
};
