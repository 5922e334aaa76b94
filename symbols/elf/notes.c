#include "symbols/elf/notes.h"

#include <elf.h>

void build_id_from_notes(struct bytes notes, struct build_id *id)
{
	struct cursor c = cursor_over(notes.data, notes.size, HOST_BIG_ENDIAN);
	while (cursor_left(&c)) {
		uint32_t name_size = cursor_u32(&c, "name size"), size = cursor_u32(&c, "size");
		uint32_t type = cursor_u32(&c, "type");
		struct bytes name = cursor_bytes(&c, align_up(name_size, 4), "name");
		struct bytes value = cursor_bytes(&c, align_up(size, 4), "value");
		if (cursor_ok(&c) && type == NT_GNU_BUILD_ID && name_size == sizeof ELF_NOTE_GNU &&
		    !memcmp(name.data, ELF_NOTE_GNU, name_size)) {
			id->size = (uint8_t)MIN(size, sizeof id->bytes);
			memcpy(id->bytes, value.data, id->size);
			return;
		}
	}
}
