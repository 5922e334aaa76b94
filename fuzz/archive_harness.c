/*
 * Compressed files, archives and packs. A mutated tar would nearly always fail the checksum of a
 * header and get no further, so those are put right first.
 */
#include "base/buffer.h"
#include "base/scoped.h"
#include "fuzz/harness.h"

#include <stdio.h>

enum {
	BLOCK_SIZE = 512,
	CHECKSUM_AT = 148,
	CHECKSUM_SIZE = 8,
	MAGIC_AT = 257,
};

static void fix_tar_header(uint8_t *header)
{
	unsigned sum = 0;
	memset(header + CHECKSUM_AT, ' ', CHECKSUM_SIZE);
	for (size_t i = 0; i < BLOCK_SIZE; i++)
		sum += header[i];
	snprintf((char *)header + CHECKSUM_AT, CHECKSUM_SIZE - 1, "%06o", sum);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(buffer) struct buffer copy = { 0 };
	buffer_append(&copy, data, size);
	for (size_t at = 0; at + BLOCK_SIZE <= copy.size; at += BLOCK_SIZE)
		if (!memcmp(copy.data + at + MAGIC_AT, "ustar", 5))
			fix_tar_header(copy.data + at);
	harness_convert((struct bytes){ copy.data, copy.size }, THROUGH_FILE);
	return 0;
}
