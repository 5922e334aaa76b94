#include "symbols/elf/notes.h"

#include <elf.h>

static struct bytes padded_bytes(struct cursor *c, uint32_t size, size_t alignment)
{
	struct bytes bytes = cursor_bytes(c, size, "note");
	c->position = MIN(align_up(c->position, alignment), c->size);
	return bytes;
}

struct bytes notes_find_build_id(struct cursor notes, size_t alignment)
{
	while (cursor_left(&notes)) {
		uint32_t name_size = cursor_u32(&notes, "name size");
		uint32_t size = cursor_u32(&notes, "size"), type = cursor_u32(&notes, "type");
		struct bytes name = padded_bytes(&notes, name_size, alignment);
		struct bytes value = padded_bytes(&notes, size, alignment);
		if (cursor_ok(&notes) && type == NT_GNU_BUILD_ID &&
		    name_size == sizeof ELF_NOTE_GNU && !memcmp(name.data, ELF_NOTE_GNU, name_size))
			return value;
	}
	return (struct bytes){ 0 };
}

void build_id_from_notes(struct bytes notes, struct build_id *id)
{
	struct bytes value =
		notes_find_build_id(cursor_over(notes.data, notes.size, HOST_BIG_ENDIAN), 4);
	if (value.size) {
		id->size = (uint8_t)MIN(value.size, sizeof id->bytes);
		memcpy(id->bytes, value.data, id->size);
	}
}
