#include "reader/names_section.h"

#include "base/scoped.h"
#include "format/limits.h"
#include "reader/decompress.h"

#include <zstd.h>

static bool unpack(struct bytes frame, struct buffer *log, struct error *err)
{
	unsigned long long size = ZSTD_getFrameContentSize(frame.data, frame.size);
	if (size == ZSTD_CONTENTSIZE_ERROR || size == ZSTD_CONTENTSIZE_UNKNOWN)
		return FAIL(err, STATUS_MALFORMED,
			    "the stored names are no zstd frame with a size");
	if (size > LIMIT_STORED_NAMES_BYTES)
		return FAIL(err, STATUS_UNSUPPORTED,
			    "the stored names are larger than the limit of %d MB",
			    LIMIT_STORED_NAMES_BYTES >> 20);
	if (!budget_allows(frame.size, size, LIMIT_EXPANSION_RATIO, err))
		return false;
	if (!buffer_reserve(log, (size_t)size))
		return FAIL_MEMORY(err);
	size_t result = ZSTD_decompress(log->data, (size_t)size, frame.data, frame.size);
	if (ZSTD_isError(result))
		return decompress_fail_zstd(result, err);
	log->size = result;
	return true;
}

bool names_section_read(struct bytes frame, struct stored_names *names, struct error *err)
{
	SCOPED(buffer) struct buffer log = { 0 };
	return unpack(frame, &log, err) &&
	       stored_names_add(names, (struct bytes){ log.data, log.size }, err) &&
	       stored_names_finish(names, err);
}
