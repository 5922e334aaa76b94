/* notice: how the layers that may not print tell the user something short of an error. */
#pragma once

#include "base/macros.h"

enum notice_level {
	NOTICE_NOTE,	/* worth knowing; the output is right */
	NOTICE_WARNING, /* the output lacks something, or rests on something unverified */
};

/* Callbacks may be NULL, and may be called from any thread. */
struct notifier {
	/* `text` has no final newline; further lines give detail and the remedy. */
	void (*notice)(void *context, enum notice_level level, const char *text);
	/* `total` is 0 when unknown. */
	void (*progress)(void *context, const char *stage, uint64_t done, uint64_t total);
	void *context;
};

/* Both accept a NULL notifier. */
void notify(const struct notifier *notifier, enum notice_level level, const char *format, ...)
	PRINTF_LIKE(3, 4);
void notify_progress(const struct notifier *notifier, const char *stage, uint64_t done,
		     uint64_t total);
