/* features: encodes a recording's feature sections for the writer. */
#pragma once

#include "format/recording.h"

/* The one size for all attrs of a recording: what perf 6.1 accepts, unless a field needs more. */
uint32_t attr_size_for(const struct recording *recording);

/*
 * Without the bits that perf 6.1 reports as reserved. None of them shapes a written record, because
 * deferred chains are joined before they reach a writer.
 */
struct attr attr_to_store(const struct attr *attr);

/*
 * Appends a section, from the recording's decoded fields if they are set and else as it was read.
 * False if there is none to write. `compression` describes the file that is being written.
 */
bool feature_encode(const struct recording *recording, const struct compression *compression,
		    unsigned feature, struct buffer *out);

/* Appends a BUILD_ID record, which is also an entry of that feature. */
MUST_CHECK bool build_id_encode(const struct build_id_entry *entry, struct buffer *out,
				struct error *err);
