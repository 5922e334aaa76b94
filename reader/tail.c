#include "reader/tail.h"

#include "format/checksum.h"
#include "reader/record_bounds.h"

enum {
	FARTHEST_LOOK = 1 << 20, /* bytes */
};

/* What follows `at` in the window, with all of the record there but its payload, if it can. */
static struct bytes peek(struct window *window, size_t at, bool big_endian)
{
	if (window_fill(window, at + RECORD_HEADER_SIZE))
		window_fill(window, at + load_u16(window_bytes(window).data + at + 6, big_endian));
	struct bytes bytes = window_bytes(window);
	at = MIN(at, bytes.size);
	return (struct bytes){ bytes.data + at, bytes.size - at };
}

static bool holds_samples(uint32_t type)
{
	return type == RECORD_SAMPLE || record_is_compressed(type);
}

/* Only a tool writes these. A pipe's samples can't be read at all without an ATTR. */
static bool describes(const uint8_t *header, enum layout layout, bool big_endian)
{
	uint32_t type = load_u32(header, big_endian);
	if (layout == LAYOUT_PIPE)
		return type == RECORD_ATTR;
	bool is_kernel = (load_u16(header + 4, big_endian) & MISC_CPU_MODE) == MODE_KERNEL;
	return type == RECORD_THREAD_MAP ||
	       (is_kernel && (type == RECORD_MMAP || type == RECORD_MMAP2));
}

bool tail_is_likely(struct window *window, size_t start, enum layout layout, bool big_endian)
{
	for (uint64_t at = start, size; at < FARTHEST_LOOK; at += size) {
		struct bytes rest = peek(window, (size_t)at, big_endian);
		if (rest.size < RECORD_HEADER_SIZE ||
		    bounds_measure(rest, big_endian, &size) == BOUNDS_BAD ||
		    describes(rest.data, layout, big_endian))
			return false;
		if (holds_samples(load_u32(rest.data, big_endian)))
			return true;
	}
	return true;
}

/* In a pipe the tail starts with the first ATTR, and in a file after the last round. */
uint64_t tail_find(struct window *window, enum layout layout, bool big_endian)
{
	uint64_t start = 0, size;
	bool is_described = false;
	do {
		struct bytes rest = peek(window, 0, big_endian);
		enum bounds bounds = bounds_measure(rest, big_endian, &size);
		if (rest.size < RECORD_HEADER_SIZE || bounds == BOUNDS_BAD)
			break;
		uint32_t type = load_u32(rest.data, big_endian);
		/* Checksums are verified in the order of the file. */
		if (type == RECORD_EVENT_TYPE && bounds == BOUNDS_WHOLE &&
		    is_checksum_record((struct bytes){ rest.data, (size_t)size }))
			return 0;
		if (holds_samples(type) || type == RECORD_FINISHED_ROUND) {
			if (is_described && layout == LAYOUT_PIPE)
				return 0;
			is_described = false;
			start = holds_samples(type) ? 0 : window_offset(window) + size;
		} else if (!is_described && describes(rest.data, layout, big_endian)) {
			is_described = true;
			start = layout == LAYOUT_PIPE ? window_offset(window) : start;
		}
	} while (window_skip(window, size));
	return is_described ? start : 0;
}
