/* pprof: writes a summary as a gzipped profile.proto, which needs no binary to be read. */
#pragma once

#include "base/output.h"
#include "convert/label.h"
#include "profile/summary.h"

/* Whether every sample has a label with this key already. */
bool pprof_label_is_reserved(const char *key);

struct pprof_options {
	const struct label *labels;
	size_t label_count;
	bool plain_types; /* names that the query languages of continuous profilers can spell */
};

MUST_CHECK bool pprof_write(const struct summary *summary, const struct pprof_options *options,
			    struct output *out, struct error *err);
