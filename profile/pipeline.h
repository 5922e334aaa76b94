/*
 * pipeline: takes records as they come, from a file or from the kernel, to the sinks.
 *
 *     records -> sequencer -+- side-band -> history -+
 *                           +- samples -> settler ---+-> resolvers -> sinks
 *
 * One thread feeds it, and builds the history. The resolvers run on up to `jobs` threads.
 */
#pragma once

#include "order/sequencer.h"
#include "profile/census.h"
#include "profile/resolver.h"

/* All is borrowed. */
struct pipeline_options {
	const struct recording *recording;
	struct module_set *modules;
	const struct sample_filter *filter; /* or NULL */
	const struct sink *sinks;	    /* at most MOST_SINKS; one of them may need order */
	size_t sink_count;
	unsigned jobs;
	struct census *census; /* zeroed; the pipeline fills it in */

	/*
	 * Each live sample reaches the sinks before pipeline_add() returns, without a copy and
	 * without being settled, so in the order of arrival.
	 */
	bool is_live;
};

struct pipeline;

struct pipeline *pipeline_new(const struct pipeline_options *options, struct error *err);
void pipeline_free(struct pipeline *pipeline); /* accepts NULL */

/* If `raw` lies in `block`, which may be NULL, the pipeline may borrow that until it is freed. */
MUST_CHECK bool pipeline_add(struct pipeline *pipeline, const struct raw_record *raw,
			     struct block *block, struct error *err);

/*
 * Returns when no other thread is at work, so that the recording may change until the next
 * pipeline_add(). A failure is reported with the next record that is no sample, or at the end.
 */
void pipeline_pause(struct pipeline *pipeline);

/*
 * For a live pipeline that has all side-band up to `time`: visits what running processes had mapped
 * then. If the history is further on, `time` moves there.
 */
MUST_CHECK bool pipeline_visit_mappings(struct pipeline *pipeline, uint64_t *time,
					mapping_visitor *visit, void *context, struct error *err);

/*
 * For a live pipeline, at the end of any round in which no other thread uses the modules and no
 * address still waits for its name. See module_set_release_idle(). Most calls do nothing.
 */
void pipeline_release_idle(struct pipeline *pipeline);

/*
 * Likewise: history_forget_gone(), and then module_set_sweep(). The caller holds the modules that
 * its sinks have kept, which includes those of all the locations that they were given.
 */
MUST_CHECK bool pipeline_forget_gone(struct pipeline *pipeline, const struct gone_threads *gone,
				     struct error *err);

/* For a live pipeline: from now on, each location is new to the sinks again. */
void pipeline_forget_locations(struct pipeline *pipeline);

/*
 * For a live pipeline: a thread's state without the side-band of this round and the one before. No
 * sample to come is earlier than that.
 */
struct thread_state pipeline_settled_state(const struct pipeline *pipeline, int32_t pid,
					   int32_t tid);

/* Resolves all that waits, and finishes the sinks and the census. */
MUST_CHECK bool pipeline_finish(struct pipeline *pipeline, struct error *err);

/*
 * After any failure, the reader's too, makes `err` that of the first damage in the file: a record
 * that still waits may be what threw the reader off. Returns whether it is about a record's body.
 */
bool pipeline_find_first_damage(struct pipeline *pipeline, struct error *err);
