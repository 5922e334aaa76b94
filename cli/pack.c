#include "jobs/pack.h"
#include "base/scoped.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"

struct job {
	const struct input_options *input;
	struct pack_summary summary;
};

static bool pack(void *context, struct output *out, struct error *err)
{
	struct job *job = context;
	return pack_recording(job->input, out, &job->summary, err);
}

static int run(struct cli_args *args)
{
	SCOPED(input) struct cli_input input = { 0 };
	cli_next_input_option(args, &input);
	cli_single_input(args, &input);
	if (!input.output)
		cli_usage_error(args, "name the file to write with -o, or - for standard output");
	struct job job = { .input = &input.options };
	int status = cli_run_job(input.output, CLI_RECORDING, pack, &job);
	if (status)
		return status;

	SCOPED(buffer) struct buffer size = { 0 };
	text_append_size(&size, job.summary.bytes);
	notify(&cli_notifier, NOTICE_NOTE, "packed the recording and %zu module%s into %s (%s)",
	       job.summary.modules, job.summary.modules == 1 ? "" : "s", input.output,
	       buffer_text(&size));
	return STATUS_OK;
}

const struct cli_command command_pack = {
	.name = "pack",
	.summary = "bundle a recording with the binaries that it needs",
	.operands = "[FILE] -o OUT.tar.zst",
	.description = "Writes one .tar.zst with the recording, and the binaries, debug files, JIT "
		       "files and "
		       "kernel symbols that its samples touch. Every command reads a pack, on any "
		       "machine, "
		       "and takes names from it alone.\n"
		       "Pack a recording before its binaries are rebuilt. A warning names the "
		       "modules whose "
		       "files were not found. The same input gives the same bytes.",
	.examples = "pconv pack -o run.tar.zst && pconv to-folded run.tar.zst\n"
		    "pconv pack --symfs rootfs board.data -o board.tar.zst",
	.options = { cli_output_options, cli_source_options, cli_salvage_options,
		     cli_symbol_options },
	.run = run,
};
