/* firefox: a timeline in version 55 of the Firefox Profiler's processed format. */
#pragma once

#include "base/notice_log.h"
#include "base/output.h"
#include "convert/label.h"
#include "profile/timeline.h"

struct firefox_options {
	const char *title;
	bool is_gzipped;
	const struct label *labels;
	size_t label_count;
	struct notice_log *log; /* gets the last warnings, and then goes into the profile */
};

MUST_CHECK bool firefox_write(const struct timeline *timeline, const struct recording *recording,
			      const struct firefox_options *options, struct output *out,
			      struct error *err);
