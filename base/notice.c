#include "base/notice.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool notice_is(const struct notice *notice, const char *name)
{
	return notice->name && !strcmp(notice->name, name);
}

struct notice notice_of_error(const struct error *err)
{
	return (struct notice){
		.text = err->message,
		.remedy = err->hint[0] ? err->hint : NULL,
		.name = err->name,
		.level = NOTICE_WARNING,
		.file = err->file[0] ? err->file : NULL,
		.has_offset = err->offset != NO_OFFSET,
		.offset = err->offset,
		.status = err->status,
	};
}

void notice_describe(const struct notice *notice, char text[static NOTICE_TEXT_SIZE])
{
	snprintf(text, NOTICE_TEXT_SIZE, "%s%s%s%s%s", notice->file ? notice->file : "",
		 notice->file ? ": " : "", notice->text, notice->remedy ? "\n" : "",
		 notice->remedy ? notice->remedy : "");
}

void notify_of(const struct notifier *notifier, const struct notice *notice)
{
	if (notifier && notifier->notice)
		notifier->notice(notifier->context, notice);
}

void notify(const struct notifier *notifier, enum notice_level level, const char *format, ...)
{
	char text[NOTICE_TEXT_SIZE];
	va_list args;
	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);
	notify_of(notifier, &(struct notice){ .text = text, .level = level });
}

void notify_progress(const struct notifier *notifier, const char *stage, uint64_t done,
		     uint64_t total)
{
	if (notifier && notifier->progress)
		notifier->progress(notifier->context, stage, done, total);
}
