/* info_facts: what both forms of `info` show. */
#pragma once

#include "base/notice_log.h"
#include "convert/diagnosis.h"
#include "profile/hotspots.h"

struct event_facts {
	const struct event *event;
	uint64_t samples, weight;
	bool is_counted; /* by `perf stat record` */
	uint64_t count;
};

struct info_facts {
	const struct pass *pass;
	const struct profile_facts *profile;
	const struct notice_log *log; /* what was said while reading */
	struct hotspots hotspots;
	struct event_facts *events; /* one for each of the recording's */
	const char *layout;
	bool is_compressed;
};

/* The type's name, or "UNKNOWN_N" in `scratch`. */
const char *info_type_name(uint32_t type, char scratch[static 24]);

/* The diagnosis, after the warnings of the reading itself, such as what salvaging dropped. */
MUST_CHECK bool info_diagnose(const struct info_facts *facts, struct notifier sink,
			      struct error *err);

MUST_CHECK bool info_append_text(const struct info_facts *facts, bool in_full, struct buffer *out,
				 struct error *err);
MUST_CHECK bool info_append_json(const struct info_facts *facts, struct buffer *out,
				 struct error *err);
