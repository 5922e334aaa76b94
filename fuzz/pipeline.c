/* pipeline: runs the reading commands on one input, and holds them to what they promise. */
#include "base/scoped.h"
#include "fuzz/harness.h"
#include "jobs/check.h"
#include "jobs/convert.h"
#include "jobs/repair.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

struct run {
	struct bytes bytes;
	enum harness_route route;
	const char *path;
	struct input_options input;
	struct output out;
	struct error err;
};

/* Nothing can exist below a file, so no name in a recording leads to one of this machine's. */
static const char nowhere[] = "/dev/null";

static const struct input_options *prepare(struct run *run, bool salvage)
{
	if (!run->path || run->route == THROUGH_PIPE)
		run->path = (run->route == THROUGH_PIPE ? harness_pipe : harness_file)(run->bytes);
	run->input = (struct input_options){
		.paths = &run->path,
		.path_count = 1,
		.salvage = salvage,
		.symbols = { .symfs = nowhere, .inlines = true },
		.jobs = 1,
	};
	run->out.buffer.size = 0;
	harness_expect(!ftruncate(run->out.fd, 0) && !lseek(run->out.fd, 0, SEEK_SET),
		       "the output can be emptied");
	return &run->input;
}

static enum status status_of(const struct run *run, bool ok)
{
	harness_expect(ok || (run->err.status && run->err.message[0]), "a failure gives its cause");
	return ok ? STATUS_OK : run->err.status;
}

static void check(struct reader_options options, struct check_report *report)
{
	struct error err;
	SCOPED(buffer) struct buffer text = { 0 };
	harness_expect(check_recording(options, report, &err), "check has memory enough");
	check_report_text(report, "input", &text);
	check_report_json(report, "input", &text);
}

static void repair(struct run *run)
{
	struct repair_summary summary;
	struct reader_options options = input_reader_options(prepare(run, true), 0);
	if (status_of(run, repair_recording(options, &run->out, &summary, &run->err)))
		return;
	char path[32];
	snprintf(path, sizeof path, "/proc/self/fd/%d", run->out.fd);
	struct check_report report = { 0 };
	check((struct reader_options){ .path = path }, &report);
	harness_expect(report.first_error.status != STATUS_TRUNCATED, "a repaired file is whole");
	check_report_free(&report);
}

void harness_convert(struct bytes bytes, enum harness_route route)
{
	struct run run = {
		.bytes = bytes,
		.route = route,
		.out = { .fd = memfd_create("output", MFD_CLOEXEC),
			 .owns_fd = true,
			 .name = "output" },
	};
	struct check_report report = { 0 };
	check(input_reader_options(prepare(&run, false), 0), &report);
	bool is_whole = !report.error_count;
	check_report_free(&report);

	enum status strict =
		status_of(&run, convert_to_records(prepare(&run, false), &run.out, &run.err));
	harness_expect(is_whole || strict, "what check refuses is not converted");
	harness_expect(!is_whole || !strict || strict == STATUS_UNSUPPORTED,
		       "what check accepts is converted");
	bool salvage = !is_whole;
	if (!salvage ||
	    !status_of(&run, convert_to_records(prepare(&run, true), &run.out, &run.err))) {
		status_of(&run,
			  convert_to_folded(prepare(&run, salvage), (struct folded_options){ 0 },
					    NULL, &run.out, &run.err));
		status_of(&run, convert_to_json(prepare(&run, salvage), bytes.size % 2, &run.out,
						&run.err));
		repair(&run);
	}
	output_close(&run.out);
}
