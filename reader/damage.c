#include "reader/damage.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
	MOST_LISTED = 6,
};

bool damage_is_tolerable(const struct damage *damage, struct error *err)
{
	error_in_file(err, damage->file);
	err->salvageable = error_is_damage(err) && !damage->options->salvage;
	return error_is_damage(err) && damage->options->salvage;
}

void damage_add(struct damage *damage, struct error *err, const char *outcome, ...)
{
	size_t length = strlen(err->message);
	if (outcome && length + sizeof "; " < sizeof err->message) {
		length += (size_t)snprintf(err->message + length, sizeof "; ", "; ");
		va_list args;
		va_start(args, outcome);
		vsnprintf(err->message + length, sizeof err->message - length, outcome, args);
		va_end(args);
	}
	damage->count++;
	if (damage->options->findings) {
		struct notice fault = notice_of_error(err);
		notify_of(damage->options->findings, &fault);
	} else if (damage->count <= MOST_LISTED) {
		char line[1024];
		error_describe(err, line, sizeof line);
		buffer_printf(&damage->summary, "\n%s", line);
	}
}

void damage_note(const struct damage *damage, uint64_t offset, const char *format, ...)
{
	char text[NOTICE_TEXT_SIZE];
	va_list args;
	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);
	struct notice note = {
		.text = text,
		.file = damage->file,
		.has_offset = offset != NO_OFFSET,
		.offset = offset,
	};
	notify_of(damage->options->findings, &note);
}

bool damage_summarize(struct damage *damage, struct error *err)
{
	if (!damage->count || damage->options->findings)
		return true;
	if (damage->count > MOST_LISTED)
		buffer_printf(&damage->summary, "\nand %" PRIu64 " more, which `pconv check` lists",
			      damage->count - MOST_LISTED);
	const char *faults = buffer_text(&damage->summary);
	if (damage->summary.failed)
		return FAIL_MEMORY(err);
	notify(damage->options->notifier, NOTICE_WARNING,
	       "salvaged the whole records of a damaged recording, and dropped the rest%s", faults);
	return true;
}
