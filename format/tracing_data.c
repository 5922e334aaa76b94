#include "format/tracing_data.h"

static const char magic[] = "\x17\x08\x44tracing";

static struct bytes read_file(struct cursor *c, const char *field)
{
	return cursor_bytes(c, cursor_u64(c, field), field);
}

static void skip_header_file(struct cursor *c, const char *name)
{
	if (strcmp(cursor_string(c, name), name) != 0)
		cursor_fail(c, name, "is missing");
	read_file(c, name);
}

void tracing_data_open(struct tracing_data *data, struct bytes section)
{
	*data = (struct tracing_data){
		.cursor = cursor_over(section.data, section.size, false),
		.system = "ftrace",
	};
	struct cursor *c = &data->cursor;
	if (section.size < sizeof magic - 1 || memcmp(section.data, magic, sizeof magic - 1) != 0)
		cursor_fail(c, "magic", "is wrong");
	cursor_bytes(c, sizeof magic - 1, "magic");
	data->version = cursor_string(c, "version");
	c->big_endian = cursor_u8(c, "byte_order");
	data->long_size = cursor_u8(c, "long_size");
	data->page_size = cursor_u32(c, "page_size");
	skip_header_file(c, "header_page");
	skip_header_file(c, "header_event");
	data->formats_left = cursor_u32(c, "formats");
}

/* Takes a line that starts with `label`, and gives the rest of it. */
static struct bytes take_line(struct bytes *text, const char *label)
{
	size_t skipped = strlen(label);
	const uint8_t *end = text->size > skipped ? memchr(text->data, '\n', text->size) : NULL;
	if (!end || memcmp(text->data, label, skipped) != 0)
		return (struct bytes){ text->data, 0 };
	size_t length = (size_t)(end - text->data);
	struct bytes rest = { text->data + skipped, length - skipped };
	*text = (struct bytes){ end + 1, text->size - length - 1 };
	return rest;
}

static void read_name_and_id(struct tracepoint_format *format)
{
	struct bytes text = format->text;
	format->name = take_line(&text, "name: ");
	struct bytes digits = take_line(&text, "ID: ");
	bool valid = digits.size > 0 && digits.size < 10;
	format->id = 0;
	for (size_t i = 0; valid && i < digits.size; i++) {
		valid = digits.data[i] >= '0' && digits.data[i] <= '9';
		format->id = 10 * format->id + (digits.data[i] & 15);
	}
	if (!valid)
		format->name.size = 0;
}

bool tracing_data_next(struct tracing_data *data, struct tracepoint_format *format)
{
	struct cursor *c = &data->cursor;
	while (!data->formats_left && cursor_ok(c)) {
		if (!data->has_counted_systems)
			data->systems_left = cursor_u32(c, "systems");
		data->has_counted_systems = true;
		if (!data->systems_left)
			return false;
		data->systems_left--;
		data->system = cursor_string(c, "system");
		data->formats_left = cursor_u32(c, "formats");
	}
	format->text = read_file(c, "format");
	if (!cursor_ok(c))
		return false;
	data->formats_left--;
	format->system = data->system;
	read_name_and_id(format);
	return true;
}
