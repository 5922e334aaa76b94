/* recording: all that a perf.data says about itself, apart from its records. */
#pragma once

#include "base/arena.h"
#include "format/feature.h"
#include "format/limits.h"
#include "format/run_part.h"
#include "format/stored_names.h"

enum layout {
	LAYOUT_FILE,
	LAYOUT_PIPE,
	LAYOUT_DIRECTORY, /* rounds order nothing across its files */
};

struct build_id_entry {
	int32_t pid; /* -1 for the host */
	enum cpu_mode mode;
	struct build_id id;
	const char *path;
};

struct clock_data {
	bool present;
	uint32_t clockid;
	uint64_t wall_ns, clock_ns; /* one instant on both clocks */
};

/* Nanoseconds since 1970. It means nothing unless the clock is present. */
static inline uint64_t clock_wall_time(struct clock_data clock, uint64_t time)
{
	return clock.wall_ns + (time - clock.clock_ns);
}

/* Turns a cycle counter into event time. */
struct time_conversion {
	bool present, has_zero, is_short;
	uint64_t shift, multiplier, zero, cycles, mask;
};

/* Events that were scheduled together: `members` of them, from the event numbered `leader` on. */
struct event_group {
	const char *name;
	uint32_t leader, members;
};

struct sample_times {
	bool present;
	uint64_t first, last;
};

struct compression {
	bool present;
	uint32_t version, type, level, ratio;
	uint32_t chunk_limit; /* the most that one compressed record expands to */
};

/* Zeroed is empty. In the pipe layout it grows as records arrive; its text never moves. */
struct recording {
	enum layout layout;
	unsigned version; /* 1 for the magic PERFFILE, else 2 */
	bool big_endian;
	uint64_t data_offset, data_size; /* as the header states them; 0 in the pipe layout */
	struct event_list events;

	struct bytes features[FEATURE_LIMIT]; /* as written; `data` is NULL when absent */

	/* Decoded from the features. Text is NULL when absent. */
	const char *hostname, *os_release, *perf_version, *arch, *cpu_description, *cpuid;
	uint32_t cpus_available, cpus_online;
	ARRAY(const char *) command_line;
	ARRAY(struct build_id_entry) build_ids;
	struct clock_data clock;
	struct time_conversion time_conversion;
	uint64_t total_memory_kb;     /* 0 when absent */
	uint64_t clock_resolution_ns; /* 0 when absent */
	ARRAY(struct event_group) groups;
	struct sample_times sample_times;
	struct compression compression;
	bool traces_off_cpu;		 /* simpleperf's --trace-offcpu */
	struct event_names *event_names; /* what the recording has said about names so far */
	size_t feature_bytes;
	struct hiperf_stacks *hiperf_stacks; /* hiperf's, or NULL */
	struct stored_names names;
	struct run_part run;

	struct arena arena;
};

void recording_free(struct recording *recording);

/*
 * Checks, copies and decodes one feature section, which starts at `offset` in its file. Add the
 * events first, and features in ascending order. A malformed section changes nothing.
 */
MUST_CHECK bool recording_add_feature(struct recording *recording, unsigned feature,
				      struct bytes section, uint64_t offset, struct error *err);

/* Names the tracepoints of this config, as an entry of the old event_types section does. */
MUST_CHECK bool recording_add_event_type(struct recording *recording, uint64_t config,
					 struct bytes name, struct error *err);

/* False also if the recording does not name its kernel. */
bool recording_kernel_is_before(const struct recording *recording, unsigned major, unsigned minor);

/* From its feature; or from its run's record, which an unfinished file has too. */
struct clock_data recording_clock(const struct recording *recording);

bool recording_is_by_pconv(const struct recording *recording);

/* True for the records that recording_apply() acts on: ATTR, FEATURE, BUILD_ID and the like. */
bool recording_is_changed_by(uint32_t record_type);

MUST_CHECK bool recording_apply(struct recording *recording, const struct record *record,
				struct error *err);

/*
 * The chain, leaf first, of a sample whose stack is stored apart from it (hiperf's stack table);
 * `chain` has room for LIMIT_STORED_CHAIN_DEPTH + 1 words. Gives their number; 0 if there is none.
 */
size_t recording_stored_chain(const struct recording *recording, const struct sample *sample,
			      uint64_t *chain);
