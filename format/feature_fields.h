/* feature_fields: the pieces that feature sections are made of. Private to format/. */
#pragma once

#include "format/recording.h"

/* A length, then text padded to it. The span ends before the first NUL. */
static inline struct bytes read_text(struct cursor *c, const char *field)
{
	struct bytes padded = cursor_bytes(c, cursor_u32(c, field), field);
	return fixed_text(padded.data, padded.size);
}

/* The length of a list whose items take at least `item_size` bytes; 0 if they can't all fit. */
static inline uint32_t read_count(struct cursor *c, size_t item_size, const char *field)
{
	uint32_t count = cursor_u32(c, field);
	if (count <= cursor_left(c) / item_size)
		return count;
	c->position -= 4;
	cursor_fail(c, field, "counts more items than the section holds");
	return 0;
}

/* How many texts CMDLINE lists. hiperf writes the whole line as one, with no count before it. */
static inline uint32_t read_command_line_length(struct cursor *c)
{
	if (c->size > 4 && load_u32(c->data, c->big_endian) == c->size - 4)
		return 1;
	return read_count(c, 4, "words");
}

/* How many entries GROUP_DESC has. perf also counts the weak groups that it had to break up. */
uint32_t read_group_count(struct cursor *c);

/* An entry of EVENT_DESC. */
struct event_description {
	struct attr attr;
	struct bytes name;
	struct words ids;
};

/* Returns how many entries follow. */
uint32_t read_event_descriptions(struct cursor *c, uint32_t *attr_size);
void read_event_description(struct cursor *c, uint32_t attr_size, struct event_description *entry);

/* The next entry of BUILD_ID; false at the end, and on failure. Its path is borrowed. */
bool read_build_id(struct cursor *c, struct build_id_entry *entry);

/* Turns the failure of a cursor over a section, which starts at `offset`, into an error. */
MUST_CHECK bool feature_blame(const struct cursor *c, unsigned feature, uint64_t offset,
			      struct error *err);
