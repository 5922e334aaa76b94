/* file_header: where the header of a perf.data keeps its fields. */
#pragma once

enum {
	HEADER_SIZE_AT = 8,
	HEADER_SLOT_SIZE_AT = 16,
	HEADER_ATTRS_AT = 24,
	HEADER_DATA_AT = 40,
	HEADER_FEATURE_MAP_AT = 72,
	HEADER_SIZE_IN_FILE = 104,
	HEADER_SIZE_IN_PIPE = 16,
	SECTION_PAIR_SIZE = 16, /* an offset and a size */
};
