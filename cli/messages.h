/* messages: all that goes to standard error: messages, errors and progress. */
#pragma once

#include "base/error.h"
#include "base/notice.h"

/* Of the commands that run a program, as env has them. */
enum {
	EXIT_RUNNER_FAILED = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

/* Prints notices, and progress if standard error is a terminal. */
extern const struct notifier cli_notifier;

/* Keeps notes, warnings and progress back. Errors are still printed. */
void cli_set_quiet(void);

/* Prints "pconv: TEXT", made safe for a terminal, with further lines indented. */
void cli_say(const char *format, ...) PRINTF_LIKE(1, 2);

/* Prints the error and returns its exit status. A closed pipe is not spoken of. */
int cli_fail(const struct error *err);

/* Notices wait from the one call to the other, so that they follow the output, or go with it. */
void cli_hold_notices(void);
void cli_release_notices(bool print);

void cli_clear_progress(void);

/* For output that goes to the terminal too, which a redrawn line would garble. */
void cli_stop_progress(void);
