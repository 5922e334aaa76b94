/*
 * timeline_sink: keeps each sample of one recording, and the lives of its threads.
 *
 * It goes beside a summary's sink that was asked for `renumberings`, and has no names of its own.
 */
#pragma once

#include "base/parallel.h"
#include "profile/profile.h"
#include "profile/sink.h"
#include "profile/thread_lives.h"

/* What only the sample of a tracepoint has. */
struct trace_data {
	int32_t cpu; /* -1 if unknown */
	uint32_t size;
	uint8_t bytes[];
};

struct timeline_sample {
	uint64_t time; /* 0 if it has none */
	uint64_t weight;
	const struct trace_data *trace; /* or NULL */
	int32_t pid, tid;
	uint32_t callers, leaf;
	uint32_t event; /* an event_slot() */
	enum time_kind kind;
};

/* Zeroed is empty. */
struct timeline_samples {
	ARRAY(struct timeline_sample);
	ARRAY(struct sample_place) places; /* of each, by its own time; those without come last */
	struct arena traces;
};

void timeline_samples_free(struct timeline_samples *samples);

/* Zeroed to start with. */
struct timeline_sink {
	struct thread_lives lives;
	struct timeline_samples *lanes[MOST_JOBS];
	_Atomic size_t sample_count, trace_bytes;
};

struct sink timeline_sink_of(struct timeline_sink *sink);

/*
 * At the end of a file: moves its samples to `samples`, with their stacks in its summary; or in the
 * one that `joined` leads to, unless that is NULL.
 */
MUST_CHECK bool timeline_sink_join(struct timeline_sink *sink, const struct profile *profile,
				   const struct renumbering *joined,
				   struct timeline_samples *samples, struct error *err);

/* Also for SCOPED(timeline_sink). */
void drop_timeline_sink(struct timeline_sink *sink);
