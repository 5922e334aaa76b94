#include "reader/record_bounds.h"

#include "reader/identify.h"
#include "reader/limits.h"

bool bounds_has_known_type(struct bytes bytes, bool big_endian)
{
	return bytes.size >= RECORD_HEADER_SIZE &&
	       record_type_name(load_u32(bytes.data, big_endian));
}

/*
 * A type from a newer writer is skipped by its size. Garbage must not pass for one, because
 * skipping it could land on a later record and so lose those between without a word.
 */
static bool could_be_header(const uint8_t *header, uint32_t size, bool big_endian)
{
	if (size < RECORD_HEADER_SIZE)
		return false;
	uint32_t type = load_u32(header, big_endian);
	return (type <= UINT16_MAX && size <= LIMIT_RECORD_BYTES) ||
	       (load_u16(header + 4, big_endian) <= MISC_CPU_MODE && size % 4 == 0) ||
	       record_type_name(type);
}

enum bounds bounds_measure(struct bytes bytes, bool big_endian, uint64_t *size)
{
	*size = RECORD_HEADER_SIZE;
	if (bytes.size < RECORD_HEADER_SIZE)
		return BOUNDS_SHORT;
	uint32_t stated = record_stated_size(bytes.data, big_endian);
	if (!could_be_header(bytes.data, stated, big_endian))
		return BOUNDS_BAD;
	*size = stated;
	if (stated <= bytes.size)
		*size = add_saturating(stated, record_payload_size(bytes.data, stated, big_endian));
	if (*size > LARGEST_FILE)
		return BOUNDS_BAD;
	return *size <= bytes.size ? BOUNDS_WHOLE : BOUNDS_SHORT;
}

bool bounds_is_text(struct bytes bytes)
{
	/* One printable byte could be the start of a record's type, but no type has two. */
	bytes.size = MIN(bytes.size, RECORD_HEADER_SIZE);
	for (size_t i = 0; i < bytes.size; i++)
		if (bytes.data[i] >= 0x7f)
			return false;
	return bytes.size >= 2 && identify_text(bytes);
}

void bounds_explain(struct bytes bytes, bool big_endian, uint64_t offset, struct error *err)
{
	if (bounds_is_text(bytes)) {
		while (bytes.size > 1 && bytes.data[0] == '\n')
			bytes = (struct bytes){ bytes.data + 1, bytes.size - 1 };
		error_set(err, STATUS_MALFORMED, offset,
			  "text is where a record should be: \"%.*s\"",
			  identify_quote_length(bytes), (const char *)bytes.data);
		error_hint(err, "messages went into the stream: keep them apart, without 2>&1");
		return;
	}
	uint32_t type = load_u32(bytes.data, big_endian);
	uint32_t size = record_stated_size(bytes.data, big_endian);
	if (size < RECORD_HEADER_SIZE)
		error_set(err, STATUS_MALFORMED, offset,
			  "a record of type %u has a size of %u, less than its own header", type,
			  size);
	else
		error_set(err, STATUS_MALFORMED, offset,
			  "garbage is where a record should be (type %#x, size %u)", type, size);
}
