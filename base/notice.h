/* notice: all that pconv tells the user short of failing, and how lower layers get it told. */
#pragma once

#include "base/error.h"

enum notice_level {
	NOTICE_NOTE,	/* worth knowing; the output is right */
	NOTICE_WARNING, /* the output lacks something, or rests on something unverified */
};

/* It borrows its text. Without `text` there is nothing to tell. */
struct notice {
	const char *text;   /* no final newline; further lines give detail */
	const char *remedy; /* or NULL */
	const char *name;   /* a static, stable word for programs, such as "lost"; or NULL */
	enum notice_level level;
	const char *file; /* the recording that it is about, or NULL where that is plain */
	bool has_offset;
	uint64_t offset;    /* in `file` */
	enum status status; /* of a fault that the work went on after; else STATUS_OK */
	double share;	    /* of the output that it spoils, from 0 to 1; 0 where that is unknown */
};

enum {
	NOTICE_TEXT_SIZE = 8192,
};

bool notice_is(const struct notice *notice, const char *name);

/* Tells of a fault that the work goes on after. Borrows from `err`. */
struct notice notice_of_error(const struct error *err);

/* "FILE: TEXT", with the remedy on a line of its own. */
void notice_describe(const struct notice *notice, char text[static NOTICE_TEXT_SIZE]);

/* Callbacks may be NULL, and may be called from any thread. */
struct notifier {
	void (*notice)(void *context, const struct notice *notice);
	/* `total` is 0 when unknown. */
	void (*progress)(void *context, const char *stage, uint64_t done, uint64_t total);
	void *context;
};

/* All accept a NULL notifier. */
void notify_of(const struct notifier *notifier, const struct notice *notice);
void notify(const struct notifier *notifier, enum notice_level level, const char *format, ...)
	PRINTF_LIKE(3, 4);
void notify_progress(const struct notifier *notifier, const char *stage, uint64_t done,
		     uint64_t total);
