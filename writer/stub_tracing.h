/*
 * stub_tracing: tracing data for a recording that lost its own, as that of a killed perf has.
 * perf refuses a file with a tracepoint but no tracing data. The stub describes no payloads.
 */
#pragma once

#include "format/recording.h"

/* Appends the section; false if the recording has no tracepoints. */
bool stub_tracing_data(const struct recording *recording, struct buffer *out);
