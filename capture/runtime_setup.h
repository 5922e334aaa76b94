/* runtime_setup: the environment in which language runtimes name the code that they generate. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"

enum runtime {
	RUNTIME_PYTHON,
	RUNTIME_NODE,
	RUNTIME_JAVA,
	RUNTIME_DOTNET,
	RUNTIME_ERLANG,
	RUNTIME_COUNT,
};

/* Whether it has a setting on this kind of machine. Only then do the next two apply. */
bool runtime_can_name(enum runtime runtime);
const char *runtime_name(enum runtime runtime);

/* NAME='VALUE', for a user to type. */
void runtime_append_setting(enum runtime runtime, struct buffer *text);

/* Zeroed is empty. */
struct runtime_setup {
	ARRAY(char *) environment; /* ends with NULL */
	struct buffer account;	   /* a line for each variable: what became of it */
	struct arena texts;
};

/* Adds to `environment`, which it borrows. A choice that the user has made there stays. */
MUST_CHECK bool runtime_setup_make(struct runtime_setup *setup, char *const *environment,
				   struct error *err);

/* For SCOPED(runtime_setup). */
void drop_runtime_setup(struct runtime_setup *setup);
