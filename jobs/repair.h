/*
 * repair: writes the whole records of a recording, damaged or not, as one plain file that perf 6.1
 * opens. It has no checksums, which would vouch for bytes that nothing has verified.
 */
#pragma once

#include "base/output.h"
#include "reader/reader.h"

struct repair_summary {
	uint64_t records, samples, bytes;
};

/* Salvages, whatever `options` says. The caller commits `out`. */
MUST_CHECK bool repair_recording(struct reader_options options, struct output *out,
				 struct repair_summary *summary, struct error *err);
