#include "cli/output.h"

#include "cli/messages.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

const struct cli_option cli_output_options[] = {
	{ OPTION_OUTPUT, 'o', "output", "FILE", "write to FILE, whole or not at all" },
	{ 0 },
};

/* Set only on file systems that have no unnamed files. */
static _Atomic(const char *) partial_file;

static void remove_partial_and_die(int signal_number)
{
	const char *path = partial_file;
	if (path)
		unlink(path);
	raise(signal_number);
}

static void remove_on_signal(const char *path)
{
	static const int fatal[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	partial_file = path;
	for (size_t i = 0; path && i < COUNT_OF(fatal); i++) {
		struct sigaction action;
		if (sigaction(fatal[i], NULL, &action) || action.sa_handler == SIG_IGN)
			continue;
		action = (struct sigaction){ .sa_handler = remove_partial_and_die,
					     .sa_flags = (int)SA_RESETHAND };
		sigaction(fatal[i], &action, NULL);
	}
}

int cli_run_job(const char *path, enum cli_content content, cli_job *job, void *context)
{
	/* Both become failed writes, which are reported and cleaned up after. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	struct output out;
	struct error err;
	bool ok = output_open(&out, path,
			      content == CLI_RECORDING ? OUTPUT_PRIVATE : OUTPUT_AS_USUAL, &err);
	if (ok && isatty(out.fd)) {
		cli_stop_progress();
		if (content != CLI_TEXT) {
			ok = FAIL(&err, STATUS_USAGE, "this output is not meant for a terminal");
			error_hint(&err, "name a file with -o, or redirect standard output");
		}
	}
	remove_on_signal(out.temporary);
	cli_hold_notices();
	ok = ok && job(context, &out, &err);
	remove_on_signal(NULL);
	ok = ok && output_commit(&out, &err);
	cli_clear_progress();
	cli_release_notices(ok || err.os_error != EPIPE);
	int status = ok ? STATUS_OK : cli_fail(&err);
	output_close(&out);
	return status;
}

static bool write_text(void *context, struct output *out, struct error *err)
{
	const struct buffer *text = context;
	return text->failed ? FAIL_MEMORY(err) : output_write(out, text->data, text->size, err);
}

int cli_print_and_free(struct buffer *text)
{
	int status = cli_run_job(NULL, CLI_TEXT, write_text, text);
	buffer_free(text);
	return status;
}
