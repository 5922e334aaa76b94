/* profile: adds up the records of one recording, given in time order, into a summary. */
#pragma once

#include "format/loss.h"
#include "profile/filter.h"
#include "profile/quality.h"

struct profile;

/* One sample that passed the filter. Its locations are named. All is valid during the call only. */
struct profile_sample {
	const struct record *record;
	const struct event *event; /* not the record's, if the record holds a group's counters */
	uint64_t weight;
	const char *comm;
	struct words chain; /* each address has a node of `stack`; markers have none */
	uint32_t stack;
	const struct summary *summary;
};

struct sample_sink {
	bool (*take)(void *context, const struct profile_sample *sample, struct error *err);
	void *context;
};

/* All is borrowed. */
struct profile_options {
	const struct recording *recording;
	struct module_set *modules;
	const struct sample_filter *filter;
	struct summary_detail detail;
	struct sample_sink sink; /* optional */
	struct summary *summary; /* zeroed; the caller frees it, after the profile */
	bool may_load_ahead;	 /* on a thread: the recording has told all its build ids */
};

struct profile_facts {
	struct loss loss;
	uint64_t sample_records;
	uint64_t kept_samples;
	uint64_t without_chain;		/* kept, of an event that records no callers */
	uint64_t unknown_ids;		/* counter values that belong to no event */
	uint64_t first_time, last_time; /* of all sample records */
	const char *cut_advice;		/* or NULL */
	struct quality quality;
};

struct profile *profile_new(const struct profile_options *options, struct error *err);
void profile_free(struct profile *profile); /* accepts NULL */

MUST_CHECK bool profile_add(struct profile *profile, const struct record *record,
			    struct error *err);

/* Call this before the recording changes. */
void profile_wait_for_loading(struct profile *profile);

/* Names what has no name yet, on up to `jobs` threads, and completes the summary and the facts. */
MUST_CHECK bool profile_finish(struct profile *profile, unsigned jobs, struct error *err);

const struct profile_facts *profile_facts(const struct profile *profile);

struct event_total {
	uint64_t samples, weight;
};

/* What was kept of one of the recording's events; the summary joins those of hybrid PMUs. */
struct event_total profile_event_total(const struct profile *profile, const struct event *event);

/* The module of each of the summary's locations, or NULL. Complete once finished. */
struct module *profile_location_module(const struct profile *profile, uint32_t location);
