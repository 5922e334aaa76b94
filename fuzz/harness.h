/*
 * harness: what each fuzz/NAME_harness.c exports, and what harnesses share.
 * fuzz/server.c calls it for AFL++, and fuzz/replay.c calls it for each file of a folder.
 */
#pragma once

#include "base/bytes.h"

#include <stdlib.h>

/* Returns 0. A finding is a crash, a hang or a leak. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

_Noreturn void harness_fail(const char *expected);

static inline void harness_expect(bool holds, const char *what)
{
	if (!holds)
		harness_fail(what);
}

/* Gives the harness a copy of the exact size, so that a sanitizer sees a read past its end. */
static inline void harness_run_on_copy(struct bytes input)
{
	uint8_t *copy = malloc(MAX(input.size, 1));
	harness_expect(copy, "the input fits in memory");
	memcpy(copy, input.data, input.size);
	LLVMFuzzerTestOneInput(copy, input.size);
	free(copy);
}

/* A path to a file with just these bytes, valid until the next call. */
const char *harness_file(struct bytes bytes);

/* The same for a pipe whose writer has left. Bytes that no pipe holds come as a file. */
const char *harness_pipe(struct bytes bytes);

enum harness_route {
	THROUGH_FILE,
	THROUGH_PIPE,
};

/* Takes a recording through all commands, which must agree about it. */
void harness_convert(struct bytes bytes, enum harness_route route);

struct command_form;

/* Runs one command with --salvage. */
void harness_salvage(const struct command_form *form, struct bytes bytes);
