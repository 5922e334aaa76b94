/* tool: runs a program from PATH, without a shell, and takes what it prints. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum tool_end {
	TOOL_SUCCEEDED,
	TOOL_NOT_INSTALLED,
	TOOL_FAILED,
	TOOL_SAID_TOO_MUCH, /* this and the next were killed */
	TOOL_TOOK_TOO_LONG,
};

struct tool_run {
	const char *const *words; /* NULL-terminated */
	int input;		  /* borrowed; it becomes standard input */
	size_t most_bytes;
	int most_seconds;
};

/* Appends its standard output and error, which may be any bytes. Fails only if the system does. */
MUST_CHECK bool tool_run(const struct tool_run *run, struct buffer *output, enum tool_end *end,
			 struct error *err);
