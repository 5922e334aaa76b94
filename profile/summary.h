/*
 * summary: the samples of one or more recordings, added up by stack and named.
 *
 * It owns all that it points to, so it outlives readers and modules. Text may hold any bytes.
 */
#pragma once

#include "base/intern.h"
#include "profile/location.h"
#include "profile/loss_times.h"
#include "profile/waits.h"
#include "symbols/module.h"

struct summary_event {
	const char *name;
	bool counts_nanoseconds;
	uint64_t samples, weight;
	bool holds_waits;	 /* wall, or offcpu-time */
	bool has_unmarked_waits; /* whose stacks end in neither [blocked] nor [preempted] */
};

/* `pid` and `tid` are -1 unless the summary was asked to keep them apart. */
struct summary_thread {
	const char *comm;
	int32_t pid, tid;
};

struct summary_module {
	const char *path, *name;
	struct build_id build_id;
};

/* One place in the code. */
struct summary_location {
	enum location_kind kind;
	bool is_caller;	  /* reached by a return address, which is `offset` + 1 */
	uint32_t module;  /* NO_INDEX where nothing was mapped */
	uint64_t offset;  /* in the module, or else the address; within the call for a caller */
	uint64_t address; /* as first seen in a chain */
	uint32_t first_frame, frame_count; /* in `frames`, innermost first; none without a name */
	uint64_t function_address; /* if it has no name and unnamed frames are split; else 0 */
	bool is_all_inlined;	   /* shaping has hidden the function that holds the frames */
};

/* A stack is a list of callers and a leaf. Several rows may have the same stack and labels. */
struct summary_row {
	uint32_t thread;
	uint32_t callers, leaf;
	uint32_t event : 24;
	uint32_t slice : 8; /* of time; 0 unless asked for */
	uint64_t samples, weight;
};

struct summary {
	ARRAY(struct summary_event) events; /* those with samples, in the recordings' order */
	ARRAY(struct summary_thread) threads;
	ARRAY(struct summary_module) modules;
	ARRAY(struct source_frame) frames;
	ARRAY(struct summary_location) locations;
	ARRAY(struct location_list) callers;
	ARRAY(struct summary_row) rows;

	/* Times count from each recording's first sample, unless `has_shared_axis`. */
	bool has_shared_axis;
	uint64_t slice_ns, duration_ns;
	uint64_t first_time;	/* on the recording's clock; 0 if there are several recordings */
	uint64_t start_wall_ns; /* since the epoch; 0 when unknown */

	size_t recordings_left_out; /* of those to be merged, as given, for any cause */
	uint64_t lost_samples;
	ARRAY(struct timed_loss) losses; /* those of them that have a time, if time is kept apart */
	struct arena memory;		 /* of `callers`, and of the text that is not in `text` */
	struct intern text;
};

/* An axis of time that several files share, in place of one from each file's first sample. */
struct time_axis {
	bool is_set;
	int64_t origin; /* on the file's clock, which may have started later */
	uint64_t duration_ns;
	int64_t start_wall_ns; /* 0 when unknown */
};

/* How far along the axis a time is. 0 before its start. */
static inline uint64_t time_axis_elapsed(const struct time_axis *axis, uint64_t time)
{
	return axis->origin < 0 ? add_saturating(time, 0 - (uint64_t)axis->origin)
				: time - MIN(time, (uint64_t)axis->origin);
}

/* What to keep apart. Less makes a smaller summary. */
struct summary_detail {
	bool pids, tids;
	bool time;	/* cut the rows into at most SUMMARY_MOST_SLICES slices */
	bool addresses; /* those where nothing was mapped; else they are all 0 */
	/*
	 * Makes the order of every array follow from the recordings alone, whatever the threads
	 * did, and joins equal rows. `addresses` implies it.
	 */
	bool in_order;
	bool renumberings; /* fill in the profile's, for a sink that keeps stacks; needs `in_order`
			    */
	bool one_event;	   /* only the first event with samples, unless the filter names one */
	enum wait_request first; /* lists these waits as the first event, even if there are none */
	struct time_axis axis;
};

enum {
	SUMMARY_MOST_SLICES = 128,
	SUMMARY_MOST_EVENTS = 1 << 24,
};

void summary_free(struct summary *summary);

/* A location's frames in the order of its labels: depth 0 is the outermost. NULL without a name. */
static inline const struct source_frame *summary_frame_at(const struct summary *summary,
							  const struct summary_location *location,
							  uint32_t depth)
{
	return location->frame_count
		       ? &summary->frames
				  .items[location->first_frame + location->frame_count - 1 - depth]
		       : NULL;
}

/* What a thread is shown as. */
static inline const char *thread_name_of(const char *comm)
{
	return comm[0] ? comm : "[unnamed]";
}

void summary_set_axis(struct summary *summary, struct time_axis axis);

/* The index of an event, or NO_INDEX. */
uint32_t summary_find_event(const struct summary *summary, const char *name);

/*
 * Renames the events of `summary` to those of `model` that measure the same, as perf's
 * "cpu-clock:ppp" and another recorder's "cpu-clock" do.
 */
MUST_CHECK bool summary_align_events(struct summary *summary, const struct summary *model,
				     struct error *err);

/* Drops the other events, and their rows. */
void summary_keep_event(struct summary *summary, uint32_t event);
