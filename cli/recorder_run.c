#include "cli/recorder_run.h"

#include "base/text.h"
#include "cli/interrupt_pipe.h"
#include "cli/messages.h"

#include <inttypes.h>
#include <poll.h>

enum {
	GIVE_UP_AFTER_MS = 3000, /* without progress, once a signal has asked for the end */
	SPEAK_OF_NAMING_AFTER_MS = 1000,
	NAMING_AFTER_TERM_MS = 5000, /* whoever sent it may soon send SIGKILL */
	POLL_FOR_EXIT_MS = 20,
};

static const char *output_name(const struct record_options *options)
{
	return strcmp(options->output, "-") ? options->output : "standard output";
}

static void say_result(const struct record_options *options, const struct record_result *result)
{
	const struct delivered *written = &result->written;
	SCOPED(buffer) struct buffer text = { 0 };
	text_append_size(&text, written->size);
	buffer_append_text(&text, " written to ");
	if (written->files != 1)
		buffer_printf(&text, "%" PRIu64 " files%s", written->files,
			      written->files ? ", the last of them " : "");
	buffer_append_text(&text, written->last_path);
	if (options->rotation.keep_ns)
		notify(&cli_notifier, NOTICE_NOTE,
		       "--keep has kept %" PRIu64 " of %" PRIu64 " samples", written->samples,
		       result->samples);
	cli_say("%" PRIu64 " samples, %" PRIu64 " lost, %s", written->samples,
		options->rotation.keep_ns ? written->lost : result->loss.samples,
		buffer_text(&text));
}

/* Ctrl-C has reached the command too, which may take its time; another signal ends the wait. */
static void wait_for_command(struct child *command, int signal_fd)
{
	struct pollfd polled[] = { { signal_fd, POLLIN }, { command->exit_fd, POLLIN } };
	while (!child_has_ended(command) && !polled[0].revents)
		poll(polled, COUNT_OF(polled), command->exit_fd < 0 ? POLL_FOR_EXIT_MS : -1);
}

struct recorder_run {
	const struct record_options *options;
	struct record_result result;
	bool has_taken_request, is_settled, has_spoken_of_naming;
	struct interrupt interrupt; /* that ended the recording, if one did */
	int status;
};

/* That the command dies of the signal which ends it here is not its own status. */
static int end_command(struct record_result *result, struct interrupt interrupt, int signal_fd)
{
	struct child *command = &result->command;
	if (!command->pid)
		return STATUS_OK;
	if (interrupt.is_from_terminal)
		wait_for_command(command, signal_fd);
	if (child_has_ended(command))
		return command->status;
	child_terminate(command);
	if (result->end != RECORD_INTERRUPTED)
		return STATUS_OK;
	bool was_ended_here = command->fatal_signal == SIGTERM || command->fatal_signal == SIGKILL;
	return was_ended_here ? 128 + interrupt.number : command->status;
}

static void take_request_to_end(struct recorder_run *run)
{
	int signal_fd = run->options->stop_fd;
	if (run->has_taken_request)
		return;
	run->has_taken_request = true;
	run->interrupt = cli_take_interrupt(signal_fd);
}

/* One request can come as several signals: `timeout` sends two. */
static void drop_interrupts(const struct recorder_run *run)
{
	while (cli_take_interrupt(run->options->stop_fd).number)
		continue;
}

static void settle_command(void *context)
{
	struct recorder_run *run = context;
	if (run->is_settled)
		return;
	run->is_settled = true;
	take_request_to_end(run);
	run->status = end_command(&run->result, run->interrupt, run->options->stop_fd);
	drop_interrupts(run);
}

/* Standard error may lead to the same stalled reader. */
static bool can_speak(void)
{
	return poll(&(struct pollfd){ STDERR_FILENO, POLLOUT }, 1, 0) > 0;
}

/* The writer's thread can't be called back from a blocked write, so giving up ends the process. */
static void watch_reader(void *context, unsigned stalled_ms)
{
	struct recorder_run *run = context;
	if (run->result.has_stopped && !run->is_settled) {
		settle_command(run);
		if (can_speak())
			notify(&cli_notifier, NOTICE_NOTE,
			       "sampling has ended; waiting for the reader of %s\nCtrl-C gives up",
			       output_name(run->options));
	}
	bool was_told_to_end = run->interrupt.number && !run->interrupt.is_from_terminal;
	if (!cli_take_interrupt(run->options->stop_fd).number &&
	    !(was_told_to_end && stalled_ms >= GIVE_UP_AFTER_MS))
		return;
	if (can_speak())
		cli_say("gave up on %s, whose reader has not taken the whole recording\n"
			"--salvage converts what it has taken",
			output_name(run->options));
	child_close(&run->result.command);
	_exit(EXIT_RUNNER_FAILED);
}

static bool may_go_on_naming(void *context, unsigned waited_ms)
{
	struct recorder_run *run = context;
	if (!run->has_taken_request && run->result.end == RECORD_INTERRUPTED) {
		take_request_to_end(run);
		if (!run->interrupt.is_from_terminal)
			drop_interrupts(run);
	}
	if (waited_ms >= SPEAK_OF_NAMING_AFTER_MS && !run->has_spoken_of_naming && can_speak()) {
		run->has_spoken_of_naming = true;
		notify(&cli_notifier, NOTICE_NOTE,
		       "sampling has ended; storing the names of the sampled code\n"
		       "Ctrl-C finishes the file without the rest");
	}
	bool was_terminated = run->interrupt.number && run->interrupt.number != SIGINT;
	return !cli_take_interrupt(run->options->stop_fd).number &&
	       !(was_terminated && waited_ms >= NAMING_AFTER_TERM_MS);
}

int cli_run_recorder(const struct record_options *options, bool is_quiet)
{
	struct recorder_run run = { options, .status = EXIT_RUNNER_FAILED };
	struct record_result *result = &run.result;
	struct error err;
	struct record_options watched = *options;
	watched.watch = (struct wait_watch){ watch_reader, &run };
	watched.naming_watch = (struct naming_watch){ may_go_on_naming, settle_command, &run };
	bool ok = record_run(&watched, result, &err);
	if (result->has_seen_crash)
		notify(&cli_notifier, NOTICE_NOTE, "%s was ended by a signal: %s",
		       result->command.name, strsignal(result->command.fatal_signal));
	if (ok) {
		settle_command(&run);
		if (!is_quiet)
			say_result(options, result);
	} else {
		cli_fail(&err);
		run.status = result->could_not_run ? result->command.status : EXIT_RUNNER_FAILED;
	}
	child_close(&result->command);
	if (result->has_abandoned_threads)
		_exit(run.status);
	return run.status;
}
