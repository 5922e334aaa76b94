#include "format/feature_fields.h"

#include "format/codec.h"
#include "format/limits.h"

uint32_t read_group_count(struct cursor *c)
{
	uint32_t stated = cursor_u32(c, "groups"), held = 0;
	/* A pipe may add 7 bytes of padding. */
	for (struct cursor rest = *c; held < stated && cursor_ok(&rest) && cursor_left(&rest) >= 8;
	     held++) {
		read_text(&rest, "name");
		cursor_u64(&rest, "members");
	}
	return stated <= LIMIT_EVENTS ? held : stated;
}

uint32_t read_event_descriptions(struct cursor *c, uint32_t *attr_size)
{
	uint32_t count = read_count(c, ATTR_SIZE_FIRST, "events");
	*attr_size = cursor_u32(c, "attr_size");
	return count;
}

void read_event_description(struct cursor *c, uint32_t attr_size, struct event_description *entry)
{
	attr_decode(cursor_bytes(c, attr_size, "attr"), c->big_endian, &entry->attr);
	uint32_t id_count = cursor_u32(c, "ids");
	entry->name = read_text(c, "name");
	entry->ids = cursor_words(c, id_count, "ids");
}

bool read_build_id(struct cursor *c, struct build_id_entry *entry)
{
	if (cursor_left(c) < RECORD_HEADER_SIZE)
		return false; /* padding, in the pipe layout */

	size_t start = c->position;
	uint16_t size = load_u16(c->data + start + 6, c->big_endian);
	if (size < RECORD_HEADER_SIZE || size > cursor_left(c)) {
		cursor_fail(c, "entry", "states an impossible size");
		return false;
	}
	struct record record = { .raw.misc = load_u16(c->data + start + 4, c->big_endian) };
	size_t end = c->size;
	c->size = start + size;
	c->position += RECORD_HEADER_SIZE;
	layout_build_id(&(struct codec){ .in = c }, &record);
	if (!cursor_ok(c))
		return false;
	c->position = c->size;
	c->size = end;

	*entry = (struct build_id_entry){ record.build_id.pid, record.raw.misc & MISC_CPU_MODE,
					  record.build_id.id, record.build_id.path };
	return true;
}

bool feature_blame(const struct cursor *c, unsigned feature, uint64_t offset, struct error *err)
{
	if (cursor_ok(c))
		return true;
	return FAIL_AT(
		err, STATUS_MALFORMED, offset == NO_OFFSET ? NO_OFFSET : offset + c->bad_position,
		"feature %s: field %s %s", feature_name(feature), c->bad_field, c->bad_reason);
}
