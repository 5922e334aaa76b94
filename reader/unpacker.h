/*
 * unpacker: decompresses the COMPRESSED records of one file, straight into a window.
 * Together they are one zstd stream, which their writer need not close; records span them.
 */
#pragma once

#include "reader/window.h"

#include <zstd.h>

/* Set `given`, and zero the rest. */
struct unpacker {
	struct window window;
	const uint64_t *given; /* the input's size; below `fed` if it is in an archive */
	uint64_t fed, unpacked;
	ZSTD_DCtx *zstd;
	ZSTD_inBuffer chunk;
	size_t next_input; /* how much the decoder wants next */
	bool is_broken;	   /* nothing can be decoded before a new zstd frame starts */
};

void unpacker_free(struct unpacker *unpacker);

/* Forgets the stream so far. */
void unpacker_restart(struct unpacker *unpacker);

/* After damage: drops the zstd stream so far, and ignores chunks until a new one starts. */
void unpacker_break(struct unpacker *unpacker);

/* Borrows `chunk` until it is drained. False if it is of no use, because the stream is broken. */
bool unpacker_feed(struct unpacker *unpacker, struct bytes chunk);

/* Adds to the window, unless the chunk is drained. */
MUST_CHECK bool unpacker_advance(struct unpacker *unpacker, bool *is_drained, struct error *err);

/* Whether the stream so far stops in the middle of one of zstd's blocks. */
bool unpacker_is_inside_block(const struct unpacker *unpacker);
