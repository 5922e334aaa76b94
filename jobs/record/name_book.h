/*
 * name_book: the sampled code of one stretch of a recording, and the log of its names.
 *
 * Only the log is for other threads. Calls fail only when memory runs out.
 */
#pragma once

#include "jobs/record/naming_task.h"
#include "profile/stack_table.h"

struct sampled_module {
	struct module *module;
	struct sampled_offsets waiting;
	struct sampled_offsets unnamed, named; /* JIT code, whose names may yet come or change */
	bool has_failed;
};

enum book_state {
	BOOK_OPEN,
	BOOK_CLOSING, /* its JIT code is to be asked about once more */
	BOOK_CLOSED,
	BOOK_DROPPED, /* it is freed once its tasks are back */
};

struct name_book {
	struct names_log log;
	enum book_state state;
	ARRAY(struct sampled_module) modules; /* by index */
	ARRAY(uint32_t) with_waiting, with_jit_code;
	size_t jit_offsets, unnamed_jit_offsets;
	size_t tasks_out;
};

struct name_book *name_book_new(void);
void name_book_free(struct name_book *book); /* accepts NULL */

MUST_CHECK bool name_book_add(struct name_book *book, const struct location *location);

/* Makes the JIT code that lacks a name wait again, and with `also_named` the rest of it too. */
MUST_CHECK bool name_book_ask_again(struct name_book *book, bool also_named);

/* Takes back offsets of JIT code that have been asked about. */
MUST_CHECK bool name_book_keep_jit_offsets(struct name_book *book, struct sampled_module *sampled,
					   const struct sampled_offsets *offsets);
