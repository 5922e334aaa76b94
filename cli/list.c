#include "jobs/list.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/output.h"

enum {
	OPTION_JSON = 1,
};

static const struct cli_option options[] = {
	{ OPTION_JSON, 'j', "json", NULL, "print one JSON document, with \"events\" and \"pmus\"" },
	{ 0 },
};

static bool list(void *job, struct output *out, struct error *err)
{
	return list_machine_events(job, out, err);
}

static int run(struct cli_args *args)
{
	struct list_job job = { &real_system, &cli_notifier };
	const char *path = NULL;
	for (int id; (id = cli_next_option(args));) {
		if (id == OPTION_JSON)
			job.json = true;
		else
			path = args->value;
	}
	job.filters = args->operands;
	return cli_run_job(path, CLI_TEXT, list, &job);
}

const struct cli_command command_list = {
	.name = "list",
	.summary = "show the events and PMUs that this machine offers",
	.operands = "[FILTER...]",
	.description =
		"Lists the names that -e takes in record and stat, then each PMU with its CPUs and "
		"its terms. A hardware event is listed only if the kernel opens it.\n"
		"A FILTER is a kind (hardware, software, tool, cache, pmu or tracepoint), a glob, "
		"or "
		"a part of a name.",
	.examples = "pconv list\n"
		    "pconv list software pmu\n"
		    "pconv list --json fault",
	.options = { options, cli_output_options },
	.run = run,
};
