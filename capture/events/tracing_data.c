#include "capture/events/tracing_data.h"

#include "base/file.h"
#include "base/map.h"
#include "capture/events/tracepoint.h"
#include "capture/sampling/ring.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

enum {
	LARGEST_TRACEFS_FILE = 16 << 20,
};

struct collector {
	const char *tracefs;
	struct buffer *section;
	struct map is_copied; /* by id; it has an entry for each wanted tracepoint */
	uint32_t count;
};

static bool append_file(const struct collector *collector, const char *name, size_t size_width,
			bool is_optional, struct error *err)
{
	char path[PATH_MAX];
	snprintf(path, sizeof path, "%s/%s", collector->tracefs, name);
	SCOPED(buffer) struct buffer contents = { 0 };
	if (!file_read_path(path, LARGEST_TRACEFS_FILE, &contents) &&
	    !(is_optional && (errno == ENOENT || errno == EACCES)))
		return FAIL_OS(err, errno, "can't read %s", path);
	buffer_append_uint(collector->section, contents.size, size_width);
	buffer_append(collector->section, contents.data, contents.size);
	return true;
}

static void append_word(struct buffer *section, const char *text, size_t length)
{
	buffer_append(section, text, length);
	buffer_append_zeros(section, 1);
}

static bool append_header_file(const struct collector *collector, const char *name,
			       struct error *err)
{
	char path[32];
	snprintf(path, sizeof path, "events/%s", name);
	append_word(collector->section, name, strlen(name));
	return append_file(collector, path, 8, false, err);
}

/* Each tracepoint is written as a system of its own. Readers accept a repeated system. */
static bool copy_if_wanted(void *context, const char *name, uint64_t id, struct error *err)
{
	struct collector *collector = context;
	if (map_get(&collector->is_copied, id) != false)
		return true;
	if (!map_put(&collector->is_copied, id, true))
		return FAIL_MEMORY(err);
	collector->count++;

	int system_length = (int)strcspn(name, ":");
	char path[PATH_MAX];
	snprintf(path, sizeof path, "events/%.*s/%s/format", system_length, name,
		 name + system_length + 1);
	append_word(collector->section, name, (size_t)system_length);
	buffer_append_uint(collector->section, 1, 4);
	return append_file(collector, path, 8, false, err);
}

/* Looks a tracepoint up by name. One that was renamed, or given by id, needs a full search. */
static bool copy_format(struct collector *collector, const struct event_spec *spec,
			const struct capture_system *system, struct error *err)
{
	char words[2 * NAME_MAX], *rest = words;
	snprintf(words, sizeof words, "%s", spec->name);
	const char *system_name = strsep(&rest, ":"), *event_name = strsep(&rest, ":");
	if (event_name && !strchr(spec->name, '/') &&
	    !tracepoint_each(system, system_name, event_name, copy_if_wanted, collector, err))
		return false;
	if (!map_get(&collector->is_copied, spec->attr.config) &&
	    !tracepoint_each(system, "*", "*", copy_if_wanted, collector, err))
		return false;
	return map_get(&collector->is_copied, spec->attr.config) ||
	       FAIL(err, STATUS_SYSTEM, "%s has no tracepoint numbered %" PRIu64,
		    collector->tracefs, (uint64_t)spec->attr.config);
}

static bool append_section(struct collector *collector, const struct event_specs *specs,
			   const struct capture_system *system, struct error *err)
{
	static const char start[] = "\x17\x08\x44tracing0.6";
	struct buffer *section = collector->section;
	buffer_append(section, start, sizeof start);
	buffer_append_uint(section, section->big_endian, 1);
	buffer_append_uint(section, sizeof(long), 1);
	buffer_append_uint(section, ring_page_size(), 4);
	if (!append_header_file(collector, "header_page", err) ||
	    !append_header_file(collector, "header_event", err))
		return false;
	buffer_append_uint(section, 0, 4); /* formats of ftrace's own */

	size_t count_at = section->size;
	buffer_append_uint(section, 0, 4);
	for (size_t i = 0; i < specs->count; i++)
		if (specs->items[i].attr.type == PERF_TYPE_TRACEPOINT &&
		    !copy_format(collector, &specs->items[i], system, err))
			return false;
	if (section->failed)
		return FAIL_MEMORY(err);
	store_uint(section->data + count_at, collector->count, 4, section->big_endian);

	buffer_append_uint(section, 0, 4); /* kallsyms */
	if (!append_file(collector, "printk_formats", 4, true, err))
		return false;
	buffer_append_uint(section, 0, 8); /* names of tasks, which the records have */
	return !section->failed || FAIL_MEMORY(err);
}

bool tracing_data_collect(const struct event_specs *specs, const struct capture_system *system,
			  struct buffer *section, struct error *err)
{
	SCOPED(buffer) struct buffer tracefs = { 0 };
	struct collector collector = { .section = section };
	bool ok = true;
	for (size_t i = 0; ok && i < specs->count; i++)
		if (specs->items[i].attr.type == PERF_TYPE_TRACEPOINT)
			ok = map_put(&collector.is_copied, specs->items[i].attr.config, false) ||
			     FAIL_MEMORY(err);
	if (ok && collector.is_copied.count) {
		ok = tracefs_find(system, &tracefs, err);
		collector.tracefs = (const char *)tracefs.data;
		ok = ok && append_section(&collector, specs, system, err);
	}
	map_free(&collector.is_copied);
	return ok;
}
