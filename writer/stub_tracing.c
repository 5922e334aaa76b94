#include "writer/stub_tracing.h"

#include "base/scoped.h"

#include <inttypes.h>

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static const char page_header[] = "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
				  "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
				  "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
				  "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:0;\n";

static const char common_fields[] =
	"format:\n"
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
	"\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
	"\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
	"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n"
	"\n\nprint fmt: \"\"\n";

static void append_string(struct buffer *out, const char *text, size_t length)
{
	buffer_append(out, text, length);
	buffer_append_zeros(out, 1);
}

static void append_file(struct buffer *out, const char *text)
{
	buffer_append_uint(out, strlen(text), 8);
	buffer_append_text(out, text);
}

/* Each tracepoint is a system of its own, with one format. */
static void append_system(const struct event *event, struct buffer *out)
{
	size_t system = strspn(event->name, WORD_CHARACTERS);
	size_t name =
		event->name[system] == ':' ? strspn(event->name + system + 1, WORD_CHARACTERS) : 0;
	SCOPED(buffer) struct buffer format = { 0 };
	if (system && name) {
		append_string(out, event->name, system);
		buffer_printf(&format, "name: %.*s\n", (int)name, event->name + system + 1);
	} else {
		append_string(out, "unknown", strlen("unknown"));
		buffer_printf(&format, "name: tracepoint_%" PRIu64 "\n", event->attr.config);
	}
	buffer_printf(&format, "ID: %" PRIu64 "\n%s", event->attr.config, common_fields);
	buffer_append_uint(out, 1, 4);
	append_file(out, buffer_text(&format));
	out->failed |= format.failed;
}

bool stub_tracing_data(const struct recording *recording, struct buffer *out)
{
	static const char magic_and_version[] = "\x17\x08\x44tracing0.6";
	const struct event_list *events = &recording->events;

	size_t count = 0;
	for (size_t i = 0; i < events->all.count; i++)
		count += events->all.items[i]->attr.type == EVENT_TRACEPOINT;
	if (!count)
		return false;

	buffer_append(out, magic_and_version, sizeof magic_and_version);
	buffer_append_uint(out, out->big_endian, 1);
	buffer_append_uint(out, 8, 1);	  /* the size of a long */
	buffer_append_uint(out, 4096, 4); /* and of a page */
	append_string(out, "header_page", strlen("header_page"));
	append_file(out, page_header);
	append_string(out, "header_event", strlen("header_event"));
	append_file(out, "");
	buffer_append_uint(out, 0, 4); /* formats of ftrace's own */
	buffer_append_uint(out, count, 4);
	for (size_t i = 0; i < events->all.count; i++)
		if (events->all.items[i]->attr.type == EVENT_TRACEPOINT)
			append_system(events->all.items[i], out);
	buffer_append_zeros(out, 4 + 4 + 8); /* no symbols, printk formats or command names */
	return true;
}
