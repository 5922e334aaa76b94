#include "jobs/check.h"

#include "base/scoped.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"

enum {
	OPTION_JSON = 1,
};

static const struct cli_option options[] = {
	{ OPTION_JSON, 0, "json", NULL, "one JSON object for each file, a line each" },
	{ 0 },
};

struct job {
	const struct input_options *input;
	bool json;
	struct error first_error;
};

static bool check_all(void *context, struct output *out, struct error *err)
{
	struct job *job = context;
	bool ok = true;
	for (size_t i = 0; ok && i < job->input->path_count; i++) {
		struct check_report report = { 0 };
		ok = check_recording(input_reader_options(job->input, i), &report, err);
		if (ok) {
			(job->json ? check_report_json : check_report_text)(
				&report, job->input->paths[i], &out->buffer);
			cli_clear_progress();
			ok = output_write(out, NULL, 0, err);
		}
		if (!job->first_error.status)
			job->first_error = report.first_error;
		check_report_free(&report);
	}
	return ok;
}

static int run(struct cli_args *args)
{
	SCOPED(input) struct cli_input input = { 0 };
	struct job job = { .input = &input.options };
	while (cli_next_input_option(args, &input) == OPTION_JSON)
		job.json = true;
	int status = cli_run_job(input.output, CLI_TEXT, check_all, &job);
	return status || !job.first_error.status ? status : cli_fail(&job.first_error);
}

const struct cli_command command_check = {
	.name = "check",
	.summary = "validate recordings, and list what is wrong with them",
	.operands = "[FILE...]",
	.description =
		"Reads every byte and converts nothing. It validates the framing of records, the "
		"size of each field, event ids, sections and their overlaps, features, and the "
		"checksums of archives and of pconv's own recordings. Each finding has its byte "
		"offset, and checking goes on after an error where it can. Harmless quirks of real "
		"writers are notes.\n"
		"The exit status is that of the first error: 3 for malformed input, 4 for input "
		"that "
		"is cut short or unfinished, and 5 for input past a limit. Notes leave it 0.",
	.examples = "pconv check perf.data\n"
		    "pconv check --json *.data | jq -r 'select(.ok | not) | .file'",
	.options = { options, cli_source_options, cli_output_options },
	.run = run,
};
