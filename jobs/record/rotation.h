/* rotation: how a run of the recorder is divided into files, and what becomes of them. */
#pragma once

#include "base/macros.h"

enum {
	DEFAULT_FLIGHT_CAP = 256 << 20,
};

/* Zeroed is one file. Sizes are in bytes, and 0 stands for none. */
struct rotation {
	bool switches; /* to a new file on request, and after these: */
	uint64_t every_ns, every_size;

	uint64_t keep_ns; /* the flight recorder's window; not with those two */
	bool stamps_name; /* also that of a single file */
	uint64_t most_files;
	uint64_t max_size; /* of a file: it ends the recording, or caps the flight recorder */
	const char *on_file;
};

static inline bool rotation_has_stretches(const struct rotation *rotation)
{
	return rotation->switches || rotation->keep_ns;
}

static inline bool rotation_stamps_names(const struct rotation *rotation)
{
	return rotation_has_stretches(rotation) || rotation->stamps_name;
}
