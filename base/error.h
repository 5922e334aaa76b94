/*
 * error: why a call failed, where, and what to try.
 *
 * A function that can fail takes `struct error *err` last, and returns false or NULL once it has
 * filled it in. Errors own no memory, so running out of it can be reported.
 * Their text may quote a recording; whoever prints it makes it safe for a terminal.
 */
#pragma once

#include "base/macros.h"

/* The values are the exit statuses of the command line. */
enum status {
	STATUS_OK = 0,
	STATUS_SYSTEM = 1,
	STATUS_USAGE = 2,
	STATUS_MALFORMED = 3,
	STATUS_TRUNCATED = 4,
	STATUS_UNSUPPORTED = 5,
	STATUS_REGRESSED = 6, /* the verdict of a gate; no error has it, so the library lacks it */
};

#define NO_OFFSET UINT64_MAX

struct error {
	enum status status;
	int os_error;	  /* errno, or 0 */
	bool salvageable; /* salvaging would get past this */
	const char *name; /* a static, stable word for a cause that programs tell apart, or NULL */
	uint64_t offset;  /* in `file`, or NO_OFFSET */
	char file[512];
	char message[1536];
	char hint[512];
};

/* Both overwrite all of `err`. The second appends the text of `os_error`. */
void error_set(struct error *err, enum status status, uint64_t offset, const char *format, ...)
	PRINTF_LIKE(4, 5);
void error_set_os(struct error *err, int os_error, const char *format, ...) PRINTF_LIKE(3, 4);

void error_hint(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Names the file, unless a lower layer already has. */
void error_in_file(struct error *err, const char *file);

/* "FILE: at byte N: MESSAGE", without the hint. */
void error_describe(const struct error *err, char *text, size_t size);

static inline bool error_failed(void)
{
	return false;
}

/* For `return FAIL(...)`. Macros, so that compilers and analyzers see the false. */
#define FAIL(err, status, ...) (error_set(err, status, NO_OFFSET, __VA_ARGS__), error_failed())
#define FAIL_AT(err, status, at, ...) (error_set(err, status, at, __VA_ARGS__), error_failed())
#define FAIL_OS(err, os_error, ...) (error_set_os(err, os_error, __VA_ARGS__), error_failed())
#define FAIL_MEMORY(err) (error_set_no_memory(err), error_failed())

void error_set_no_memory(struct error *err);
