/* limits: how much the reader takes on. Each is far above real files; past one is status 5. */
#pragma once

#include <stdint.h>

/*
 * Compressed data may expand to the allowance, or else to the ratio times its size. gzip and zip
 * have a lower one, because they reach little over 1,000 even on zeros.
 */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
/* Lower, so that a fuzzer reaches the limit and does not take the way there for a hang. */
#define LIMIT_EXPANSION_ALLOWANCE (UINT64_C(1) << 20)
#define LIMIT_EXPANSION_RATIO 8
#define LIMIT_DEFLATE_RATIO 8
#else
#define LIMIT_EXPANSION_ALLOWANCE (UINT64_C(256) << 20)
#define LIMIT_EXPANSION_RATIO 4096
#define LIMIT_DEFLATE_RATIO 512
#endif

#define LIMIT_SPOOL_BYTES (UINT64_C(256) << 30)

/* An offset or size beyond this is garbage, rather than a sign of truncation or of a limit. */
#define LARGEST_FILE (UINT64_C(1) << 48)

enum {
	LIMIT_RECORD_BYTES = 64 << 20,	   /* with its payload, or joined from its pieces */
	LIMIT_HELD_ROUND_BYTES = 64 << 20, /* salvaging drops at most this of a changed round */
	LIMIT_SECTION_BYTES = 128 << 20,
	LIMIT_ATTR_BYTES = 1 << 16,
	LIMIT_DIRECTORY_FILES = 1 << 16,
	LIMIT_NESTING = 8,		   /* layers of compression and archives */
	LIMIT_DECODER_BYTES = 260 << 20,   /* the dictionaries of all layers together */
	LIMIT_RECORD_WINDOW_LOG = 27,	   /* of compressed records; zstd's level 22 takes it */
	LIMIT_ARCHIVE_ENTRIES = 100000,	   /* of all layers together */
	LIMIT_ENTRY_NAME_BYTES = 32 << 20, /* of all entries that are kept */
};
