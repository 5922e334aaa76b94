/* recorder_run: sees a recording through: its signals, the end of its command, and the result. */
#pragma once

#include "jobs/record/record.h"

/* Gives the exit status. `stop_fd` is that of cli_pipe_interrupts(). */
int cli_run_recorder(const struct record_options *options, bool is_quiet);
