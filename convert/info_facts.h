/* info_facts: what both forms of `info` show. */
#pragma once

#include "base/notice_log.h"
#include "convert/diagnosis.h"
#include "convert/label.h"
#include "profile/hotspots.h"

/* The files that are shown, if `first` is present. */
struct info_run {
	struct run_part first;
	uint64_t last_number;
	size_t file_count;
};

struct info_facts {
	const char *name;
	const struct recording *recording;
	struct info_run run;
	struct clock_data first_clock, last_clock; /* of the files with those samples */
	bool is_in_pack, is_filtered;
	const struct label *labels;
	size_t label_count;
	const struct notice_log *log; /* what was said while reading */
	const struct profile *profile;
	const struct quality *quality;
	const struct hotspots *hotspots;
};

struct event_facts {
	const struct event *event;
	uint64_t samples, weight;
	bool is_counted; /* by `perf stat record` */
	uint64_t count;
};

/*
 * One for each of the recording's events, and then for each unlisted one that has samples. The
 * caller frees it. NULL when memory runs out.
 */
struct event_facts *info_events(const struct info_facts *facts, size_t *count);
uint64_t info_event_samples(const struct info_facts *facts, const struct event *event);

/* The unlisted events that --event could ask for. */
struct info_offers {
	bool waits, wall;
};

struct info_offers info_offers(const struct info_facts *facts);
bool info_shows_wall(const struct info_facts *facts);
void info_diagnose_waits(const struct info_facts *facts, const struct notifier *sink);

/* The time of day of a sample, in nanoseconds since the epoch. 0 if that is not known. */
int64_t info_instant(struct clock_data clock, uint64_t time);

const char *info_layout(const struct info_facts *facts);
bool info_is_compressed(const struct info_facts *facts);

/* The type's name, or "UNKNOWN_N" in `scratch`. */
const char *info_type_name(uint32_t type, char scratch[static 24]);

/* The diagnosis, after the warnings of the reading itself, such as what salvaging dropped. */
MUST_CHECK bool info_diagnose(const struct info_facts *facts, struct notifier sink,
			      struct error *err);

MUST_CHECK bool info_append_text(const struct info_facts *facts, bool in_full, struct buffer *out,
				 struct error *err);
MUST_CHECK bool info_append_json(const struct info_facts *facts, struct buffer *out,
				 struct error *err);
