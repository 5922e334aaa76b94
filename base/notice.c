#include "base/notice.h"

#include <stdarg.h>
#include <stdio.h>

void notify(const struct notifier *notifier, enum notice_level level, const char *format, ...)
{
	if (!notifier || !notifier->notice)
		return;
	char text[8192];
	va_list args;
	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);
	notifier->notice(notifier->context, level, text);
}

void notify_progress(const struct notifier *notifier, const char *stage, uint64_t done,
		     uint64_t total)
{
	if (notifier && notifier->progress)
		notifier->progress(notifier->context, stage, done, total);
}
