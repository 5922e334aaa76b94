/* tracing_data: the feature that holds the kernel's description of each tracepoint. */
#pragma once

#include "base/cursor.h"

struct tracepoint_format {
	const char *system;
	struct bytes text; /* the "format" file of tracefs */
	struct bytes name; /* from the text; empty if that has no name or no id */
	uint64_t id;	   /* from the text: the config of its events */
};

/* Walks a section, whose bytes it borrows. A failure sticks in `cursor`. */
struct tracing_data {
	struct cursor cursor; /* in the section's own byte order */
	const char *version;
	uint8_t long_size;
	uint32_t page_size;

	const char *system;
	uint32_t formats_left, systems_left;
	bool has_counted_systems;
};

void tracing_data_open(struct tracing_data *data, struct bytes section);

/* False after the last format, and on failure. */
bool tracing_data_next(struct tracing_data *data, struct tracepoint_format *format);
