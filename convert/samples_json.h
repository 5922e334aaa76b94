/*
 * samples_json: samples with their named frames, streamed as a superset of the document that
 * `perf data convert --to-json` writes, or as one object a line.
 */
#pragma once

#include "base/notice.h"
#include "base/output.h"
#include "convert/label.h"
#include "profile/shaper.h"
#include "profile/sink.h"

struct samples_json_options {
	bool lines;
	const struct label *labels;
	size_t label_count;
	const struct notifier *notifier;
	const struct shape_options *shape;
	const struct common_frames *common; /* if the shape has a least share */
};

struct samples_json;

/* Borrows both. */
struct samples_json *samples_json_new(const struct samples_json_options *options,
				      struct output *out, struct error *err);
void samples_json_free(struct samples_json *json); /* accepts NULL */

/*
 * The samples of each recording go between these two, while it lives. A document's headers are
 * those of the first. Samples from the time `hold_from` on are sorted in with the next one's.
 */
struct sink samples_json_begin(struct samples_json *json, const struct recording *recording,
			       uint64_t hold_from);
MUST_CHECK bool samples_json_end(struct samples_json *json, struct error *err);

void samples_json_finish(struct samples_json *json);
