#include "tests/support/spelled.h"

#include <criterion/criterion.h>
#include <stdlib.h>

static void spell_word(struct buffer *out, const char *word, size_t length)
{
	char *kind;
	size_t width = strtoul(word, &kind, 10);
	const char *value = strchr(word, ':') + 1;
	size_t size = (size_t)(word + length - value);
	if (*kind == ':') {
		buffer_append_uint(out, strtoull(value, NULL, 0), width);
		return;
	}
	if (*kind == 'x') {
		for (size_t i = 0; i < size; i += 2)
			buffer_append_uint(
				out, strtoul((char[]){ value[i], value[i + 1], 0 }, NULL, 16), 1);
		return;
	}
	if (*kind == 's') {
		width = align_up(size + 1, 4);
		buffer_append_uint(out, width, 4);
	} else if (*kind == 'z') {
		width = align_up(out->size + size + 1, 8) - out->size;
	}
	buffer_append(out, value, size);
	buffer_append_zeros(out, MAX(width, size) - size);
}

void spell(struct buffer *out, const char *spelling)
{
	for (size_t length; *(spelling += strspn(spelling, " ")); spelling += length)
		spell_word(out, spelling, length = strcspn(spelling, " "));
	cr_assert_not(out->failed);
}

struct buffer spell_record(uint32_t type, uint16_t misc, const char *body, bool big_endian)
{
	struct buffer out = { .big_endian = big_endian };
	buffer_append_uint(&out, type, 4);
	buffer_append_uint(&out, misc, 2);
	buffer_append_uint(&out, 0, 2);
	spell(&out, body);
	store_uint(out.data + 6, out.size, 2, big_endian);
	return out;
}

bool decode_spelled(const struct recording *recording, const struct buffer *bytes,
		    struct record *record, struct error *err)
{
	struct raw_record raw = { .data = bytes->data,
				  .size = (uint32_t)bytes->size,
				  .offset = 1000 };
	return record_locate(&recording->events, &raw, err) &&
	       record_decode(&raw, recording->big_endian, record, err);
}

void apply_spelled(struct recording *recording, uint32_t type, uint16_t misc, const char *body)
{
	struct buffer bytes = spell_record(type, misc, body, recording->big_endian);
	struct record record;
	struct error err;
	cr_assert(recording_is_changed_by(type));
	cr_assert(decode_spelled(recording, &bytes, &record, &err) &&
			  recording_apply(recording, &record, &err),
		  "%s", err.message);
	buffer_free(&bytes);
}

struct event *add_spelled_event(struct recording *recording, struct attr attr, uint64_t id)
{
	struct error err;
	recording->events.big_endian = recording->big_endian;
	struct event *event = event_list_add(&recording->events, &attr, words_of(&id, !!id), &err);
	cr_assert_not_null(event, "%s", err.message);
	return event;
}

struct buffer spell_tracing_data(const char *format, bool big_endian)
{
	struct buffer out = { .big_endian = big_endian };
	spell(&out, big_endian ? "x:170844 t:tracing 4t:0.6 1:1" : "x:170844 t:tracing 4t:0.6 1:0");
	spell(&out, "1:8 4:4096 12t:header_page 8:0 13t:header_event 8:0 4:0 4:1 5t:demo 4:1");
	buffer_append_uint(&out, strlen(format), 8);
	buffer_append_text(&out, format);
	spell(&out, "4:0 4:0 8:0");
	return out;
}
