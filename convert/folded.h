/* folded: a line for each distinct stack, "comm;root;...;leaf weight", sorted bytewise by stack. */
#pragma once

#include "base/output.h"
#include "convert/label.h"
#include "profile/frame_labels.h"

struct folded_options {
	struct label_style style;
	bool pids, tids;	    /* in the first frame; the summaries must keep them apart */
	bool count_samples;	    /* in place of summing their periods */
	bool normalize;		    /* scale the base's weights to the same total */
	const struct label *labels; /* each becomes a frame before the comm */
	size_t label_count;
	unsigned jobs;
};

/* The summaries hold one event. With a `base`, its weight stands before the other on each line. */
MUST_CHECK bool folded_write(const struct summary *summary, const struct summary *base,
			     const struct folded_options *options, struct output *out,
			     struct error *err);
