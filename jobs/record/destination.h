/*
 * destination: where a recording goes. It is written in place, so that a killed one is there to
 * salvage; yet an earlier file stays untouched until the new recording has really begun.
 */
#pragma once

#include "base/error.h"

#include <limits.h>

enum {
	RECORDING_MODE = 0600, /* stacks and addresses are not for other users */
};

struct record_file {
	int fd; /* -1 when closed */
	const char *name;
	bool is_stream; /* it can't seek, and takes the pipe layout */
	bool is_stdout; /* a command's output would land in it */

	bool is_installed, is_new;
	int oldest_fd; /* holds the NAME.old that was replaced, or -1 */
	char target[PATH_MAX];
	char temporary[PATH_MAX + 8]; /* its name while an earlier file has the real one */
};

/* "-" is standard output. Borrows `path`. Call record_file_close() even on failure. */
MUST_CHECK bool record_file_open(struct record_file *file, const char *path, struct error *err);

/* Takes the file's name, and renames an earlier one to NAME.old. */
MUST_CHECK bool record_file_install(struct record_file *file, struct error *err);

MUST_CHECK bool record_file_commit(struct record_file *file, struct error *err);

/* Leaves no trace of a file that was never installed. */
void record_file_close(struct record_file *file);
