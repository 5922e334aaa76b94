#include "base/error.h"

#include "base/libc.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_set(struct error *err, enum status status, uint64_t offset, const char *format, ...)
{
	/* Built aside, so that the new message may quote the old one. */
	struct error fresh = { .status = status, .offset = offset };
	va_list args;
	va_start(args, format);
	vsnprintf(fresh.message, sizeof fresh.message, format, args);
	va_end(args);
	*err = fresh;
}

void error_set_os(struct error *err, int os_error, const char *format, ...)
{
	char action[1024], cause[128];
	va_list args;
	va_start(args, format);
	vsnprintf(action, sizeof action, format, args);
	va_end(args);
	error_set(err, STATUS_SYSTEM, NO_OFFSET, "%s: %s", action,
		  os_error_text(os_error, cause, sizeof cause));
	err->os_error = os_error;
}

void error_set_no_memory(struct error *err)
{
	error_set(err, STATUS_SYSTEM, NO_OFFSET, "out of memory");
	err->os_error = ENOMEM;
}

void error_hint(struct error *err, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	vsnprintf(err->hint, sizeof err->hint, format, args);
	va_end(args);
}

void error_in_file(struct error *err, const char *file)
{
	if (!err->file[0])
		snprintf(err->file, sizeof err->file, "%s", file);
}

void error_describe(const struct error *err, char *text, size_t size)
{
	char position[48] = "";
	if (err->offset != NO_OFFSET)
		snprintf(position, sizeof position, "at byte %" PRIu64 ": ", err->offset);
	snprintf(text, size, "%s%s%s%s", err->file, err->file[0] ? ": " : "", position,
		 err->message);
}
