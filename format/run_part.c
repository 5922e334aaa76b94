#include "format/run_part.h"

#include "format/record.h"

/* Byte offsets in the record. */
enum {
	MAGIC_AT = 8,
	VERSION_AT = 15,
	ID_AT = 24,
	NUMBER_AT = 40,
	RUN_START_AT = 48,
	START_AT = 56,
	WALL_AT = 64,
	CLOCK_AT = 72,
	SIZE = 80,
};

enum {
	VERSION = 1,
};

static const char magic[VERSION_AT - MAGIC_AT] = { 'p', 'c', 'o', 'n', 'v', 0, 'R' };

void run_part_append(const struct run_part *part, struct buffer *out)
{
	uint8_t record[SIZE] = { [VERSION_AT] = VERSION };
	store_uint(record, RECORD_EVENT_TYPE, 4, out->big_endian);
	store_uint(record + 6, SIZE, 2, out->big_endian);
	memcpy(record + MAGIC_AT, magic, sizeof magic);
	memcpy(record + ID_AT, part->id, RUN_ID_SIZE);
	store_uint(record + NUMBER_AT, part->number, 8, false);
	store_uint(record + RUN_START_AT, part->run_start, 8, false);
	store_uint(record + START_AT, part->start, 8, false);
	store_uint(record + WALL_AT, part->wall_ns, 8, false);
	store_uint(record + CLOCK_AT, part->clock_ns, 8, false);
	buffer_append(out, record, sizeof record);
}

bool is_run_record(struct bytes record)
{
	return record.size >= SIZE && !memcmp(record.data + MAGIC_AT, magic, sizeof magic);
}

struct run_part run_part_decode(struct bytes record)
{
	if (record.data[VERSION_AT] != VERSION)
		return (struct run_part){ 0 };
	struct run_part part = { .present = true,
				 .number = load_u64(record.data + NUMBER_AT, false),
				 .run_start = load_u64(record.data + RUN_START_AT, false),
				 .start = load_u64(record.data + START_AT, false),
				 .wall_ns = load_u64(record.data + WALL_AT, false),
				 .clock_ns = load_u64(record.data + CLOCK_AT, false) };
	memcpy(part.id, record.data + ID_AT, RUN_ID_SIZE);
	return part;
}
