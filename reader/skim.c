#include "reader/skim.h"

/* What the samples with one id have in common. */
struct shape {
	uint64_t id;
	size_t id_position; /* 0 if they have no id */
	size_t least_size;  /* with an empty chain; 0 if they can't be skimmed */
	bool has_chain;
};

static struct shape shape_of(const struct event_list *events, const uint8_t *data, size_t size)
{
	struct raw_record raw = { data, (uint32_t)size };
	struct error ignored;
	bool has_one_id_position = !(events->id_positions & (events->id_positions - 1));
	if (!has_one_id_position || !record_locate(events, &raw, &ignored))
		return (struct shape){ 0 };

	struct shape shape = {
		.id_position = raw.event->id_position,
		.least_size = RECORD_HEADER_SIZE + raw.event->simple_size,
		.has_chain = raw.event->attr.sample_type & SAMPLE_CALLCHAIN,
	};
	if (!raw.event->simple_size || size < shape.least_size ||
	    (!shape.id_position && events->all.count > 1))
		return (struct shape){ 0 };
	if (shape.id_position) {
		shape.id = load_u64(data + shape.id_position, events->big_endian);
		if (!event_list_find(events, shape.id))
			return (struct shape){ 0 };
	}
	return shape;
}

static bool has_shape(struct shape shape, const uint8_t *data, size_t size, bool big_endian)
{
	if (!shape.least_size || size < shape.least_size || size % 8 ||
	    (shape.id_position && load_u64(data + shape.id_position, big_endian) != shape.id))
		return false;
	uint64_t depth = shape.has_chain ? load_u64(data + shape.least_size - 8, big_endian) : 0;
	return depth == (size - shape.least_size) / 8;
}

uint64_t skim_samples(struct window *window, uint64_t end, const struct event_list *events)
{
	if (end <= window_offset(window))
		return 0;
	const uint8_t *data = window_bytes(window).data;
	size_t left = (size_t)MIN(window_left(window), end - window_offset(window)), used = 0;
	bool big_endian = events->big_endian;
	struct shape shape = { 0 };
	uint64_t count = 0;
	for (; left - used >= RECORD_HEADER_SIZE; count++) {
		const uint8_t *record = data + used;
		size_t size = load_u16(record + 6, big_endian);
		if (load_u32(record, big_endian) != RECORD_SAMPLE || size < RECORD_HEADER_SIZE ||
		    size > left - used)
			break;
		if (UNLIKELY(!has_shape(shape, record, size, big_endian))) {
			shape = shape_of(events, record, size);
			if (!has_shape(shape, record, size, big_endian))
				break;
		}
		used += size;
	}
	window->start += used;
	return count;
}
