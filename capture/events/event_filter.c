#include "capture/events/event_filter.h"

#include "base/text.h"
#include "capture/events/refusal.h"
#include "capture/events/tracepoint.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

enum {
	MOST_QUOTED = 200,
};

bool event_filter_add(struct event_spec *spec, const char *expression, struct error *err)
{
	if (spec->tool || spec->attr.type != PERF_TYPE_TRACEPOINT) {
		error_set(err, STATUS_USAGE, NO_OFFSET,
			  "--filter works only on tracepoints, and %s is none", spec->family_name);
		error_hint(err, "a filter holds for every event of the -e before it, so give other "
				"events an -e of their own");
		return false;
	}
	char *joined;
	if ((spec->filter ? asprintf(&joined, "(%s) && (%s)", spec->filter, expression)
			  : asprintf(&joined, "%s", expression)) < 0)
		return FAIL_MEMORY(err);
	free(spec->filter);
	spec->filter = joined;
	return true;
}

/* A field's line is like "field:char comm[16];" or "field:__data_loc char[] name;". */
static void append_field(struct buffer *fields, char *line)
{
	line += strspn(line, " \t");
	if (!text_starts_with(line, "field:"))
		return;
	line[strcspn(line, ";")] = 0;
	char *name = strrchr(line, ' ');
	if (!name++)
		return;
	name += strspn(name, "*");
	if (!text_starts_with(name, "common_") || !strcmp(name, "common_pid"))
		buffer_printf(fields, "%s%.*s", fields->size ? ", " : "", (int)strcspn(name, "["),
			      name);
}

struct field_search {
	const char *tracefs;
	uint64_t id;
	struct buffer *fields;
};

static bool list_fields_if_wanted(void *context, const char *name, uint64_t id, struct error *err)
{
	const struct field_search *search = context;
	if (id != search->id)
		return true;
	SCOPED(buffer) struct buffer format = { 0 };
	int system_length = (int)strcspn(name, ":");
	if (!system_read_text(&format, "%s/events/%.*s/%s/format", search->tracefs, system_length,
			      name, name + system_length + 1))
		return FAIL_OS(err, errno, "can't read the format of %s", name);
	for (char *rest = (char *)format.data, *line; (line = strsep(&rest, "\n"));)
		append_field(search->fields, line);
	return true;
}

/* By its number, as the event may have been renamed. */
static bool list_fields(const struct capture_system *system, const struct event_spec *spec,
			struct buffer *fields)
{
	SCOPED(buffer) struct buffer tracefs = { 0 };
	struct error ignored;
	if (!tracefs_find(system, &tracefs, &ignored))
		return false;
	struct field_search search = { buffer_text(&tracefs), spec->attr.config, fields };
	return tracepoint_each(system, "*", "*", list_fields_if_wanted, &search, &ignored) &&
	       fields->size && !fields->failed;
}

bool event_filter_set(const struct capture_system *system, const struct event_spec *spec, int fd,
		      struct error *err)
{
	if (!spec->filter || system->ioctl(system->context, fd, PERF_EVENT_IOC_SET_FILTER,
					   (unsigned long)spec->filter) >= 0)
		return true;
	/* Its parser gives up with -1 in places, which reads as EPERM. */
	if (errno != EINVAL && errno != EPERM)
		return FAIL_OS(err, errno, "can't set the filter of %s", spec->name);
	SCOPED(buffer) struct buffer fields = { 0 };
	bool has_fields = list_fields(system, spec, &fields);
	error_set(err, STATUS_USAGE, NO_OFFSET, "the kernel refuses the filter '%.*s%s' for %s%s%s",
		  MOST_QUOTED, spec->filter, strlen(spec->filter) > MOST_QUOTED ? "..." : "",
		  spec->name, has_fields ? ", whose fields are " : "",
		  has_fields ? buffer_text(&fields) : "");
	error_hint(err, "compare a field with a number by ==, !=, <, <=, >, >= or &, or with a "
			"\"text\" by ==, != or ~; join comparisons with && or ||");
	err->name = REFUSED_FILTER;
	return false;
}
