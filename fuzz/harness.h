/*
 * harness: what each fuzz/NAME_harness.c exports, and what harnesses share.
 * AFL++ calls it in persistent mode, and fuzz/replay.c calls it for each file of a folder.
 */
#pragma once

#include "base/bytes.h"

/* Returns 0. A finding is a crash, a hang or a leak. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Aborts unless `holds`. */
void harness_expect(bool holds, const char *what);

/* A path to a file with just these bytes, valid until the next call. */
const char *harness_file(struct bytes bytes);

/* The same for a pipe whose writer has left. Bytes that no pipe holds come as a file. */
const char *harness_pipe(struct bytes bytes);

enum harness_route {
	THROUGH_FILE,
	THROUGH_PIPE,
};

/* Takes a recording through check, the converters and repair, which must agree about it. */
void harness_convert(struct bytes bytes, enum harness_route route);
