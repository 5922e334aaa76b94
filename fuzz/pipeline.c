/* pipeline: runs the reading commands on one input, and holds them to what they promise. */
#include "base/scoped.h"
#include "fuzz/commands.h"
#include "fuzz/harness.h"
#include "fuzz/totals.h"

#include <stdio.h>
#include <sys/mman.h>

enum {
	MOST_FORMS = 48,
	THREADS = 3,
};

struct recording_input {
	struct bytes bytes;
	enum harness_route route;
	bool salvage, is_threaded;
};

struct result {
	const struct command_form *form;
	enum status status;
	struct buffer output;
};

static void drop_result(struct result *result)
{
	buffer_free(&result->output);
}

static struct bytes output_of(const struct result *result)
{
	const uint8_t *data = result->output.data;
	return (struct bytes){ data ? data : (const uint8_t *)"", result->output.size };
}

static bool have_same_output(const struct result *a, const struct result *b)
{
	return a->status == b->status && a->output.size == b->output.size &&
	       !memcmp(output_of(a).data, output_of(b).data, a->output.size);
}

/* Messages are put into words, as the command line would. */
static void describe_notice(void *context, const struct notice *notice)
{
	(void)context;
	char text[NOTICE_TEXT_SIZE];
	notice_describe(notice, text);
}

static struct result run(const struct command_form *form, struct recording_input input)
{
	static const struct notifier notifier = { describe_notice };
	bool is_piped = input.route == THROUGH_PIPE && !form->reads_twice;
	const char *path = (is_piped ? harness_pipe : harness_file)(input.bytes);
	const struct input_options options = {
		.paths = &path,
		.path_count = 1,
		.salvage = input.salvage,
		.symbols = { .symfs = CORPUS_SYMFS, .inlines = true, .notifier = &notifier },
		.jobs = input.is_threaded ? THREADS : 1,
		.notifier = &notifier,
	};
	SCOPED(fd) int fd = memfd_create("output", MFD_CLOEXEC);
	struct output out = { .fd = fd, .name = "output" };
	struct result result = { form };
	struct error err;
	if (form->run(&options, &out, &err) && output_commit(&out, &err)) {
		harness_expect(!lseek(fd, 0, SEEK_SET) &&
				       file_read_rest(fd, SIZE_MAX, &result.output),
			       "the output can be read");
	} else {
		harness_expect(err.status && err.message[0], "a failure gives its cause");
		if (err.status == STATUS_SYSTEM)
			fprintf(stderr, "%s: %s\n", form->name, err.message);
		harness_expect(err.status != STATUS_SYSTEM, "no input makes the system fail");
		result.status = err.status;
	}
	output_close(&out);
	return result;
}

static enum status status_of(const char *name, struct recording_input input)
{
	SCOPED(result) struct result result = run(command_form_named(name), input);
	return result.status;
}

static const struct result *result_of(const struct result *results, const char *name)
{
	while (results->form != command_form_named(name))
		results++;
	return results;
}

static void compare_totals(const struct result *results)
{
	const struct result *folded = result_of(results, "to-folded");
	const struct result *json = result_of(results, "to-json");
	const struct result *pprof = result_of(results, "to-pprof");
	const struct result *info = result_of(results, "info --json");
	if (folded->status || json->status || pprof->status || info->status)
		return;
	struct totals of_json = totals_of_json(output_of(json));
	struct totals of_pprof = totals_of_pprof(output_of(pprof));
	struct totals of_info = totals_of_info(output_of(info));
	struct totals of_folded = totals_of_folded(output_of(folded));
	harness_expect(of_folded.weight == of_pprof.first_event_weight,
		       "folded stacks weigh as much as pprof's first event");
	harness_expect(of_json.is_rounded || of_json.weight == of_pprof.weight,
		       "JSON weighs as much as pprof");
	harness_expect(of_info.is_rounded || of_info.weight == of_pprof.weight,
		       "info weighs as much as pprof");
	if (!of_json.is_rounded && of_json.weight == of_folded.weight)
		harness_expect(of_json.frames == of_folded.frames &&
				       of_json.unknown == of_folded.unknown,
			       "JSON and folded stacks have the same frames");
	harness_expect(of_info.samples == of_json.samples, "info counts the samples of JSON");

	const struct result *firefox = result_of(results, "to-firefox");
	if (firefox->status)
		return;
	struct totals of_firefox = totals_of_firefox(output_of(firefox));
	harness_expect(of_firefox.is_rounded || of_firefox.weight == of_folded.weight,
		       "a timeline weighs as much as folded stacks");
}

static void reopen_pack(const struct result *results, bool salvage)
{
	const struct result *pack = result_of(results, "pack");
	const struct result *before = result_of(results, "to-folded");
	if (pack->status || before->status)
		return;
	struct recording_input input = { output_of(pack), THROUGH_FILE, salvage };
	SCOPED(result) struct result after = run(command_form_named("to-folded"), input);
	/* A fuzzing build's low limit on expansion can refuse a pack. */
	harness_expect(after.status == STATUS_UNSUPPORTED || have_same_output(before, &after),
		       "a pack gives the stacks of its recording");
}

static void compare_threads(const struct result *results, struct recording_input input)
{
	static const char *const names[] = { "to-folded", "to-json", "to-pprof", "to-firefox" };
	input.is_threaded = true;
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		SCOPED(result) struct result threaded = run(command_form_named(names[i]), input);
		harness_expect(have_same_output(result_of(results, names[i]), &threaded),
			       "threads change no output");
	}
}

static void reopen_repaired(const struct result *repaired)
{
	struct recording_input input = { output_of(repaired), THROUGH_FILE };
	harness_expect(repaired->status || status_of("check", input) != STATUS_TRUNCATED,
		       "a repaired file is whole");
}

static void run_all(struct recording_input input)
{
	struct result results[MOST_FORMS] = { 0 };
	size_t count = 0;
	for (const struct command_form *form; (form = command_form_at(count)); count++) {
		harness_expect(count < MOST_FORMS, "there is room for each result");
		results[count] = run(form, input);
		harness_expect(input.salvage || !results[count].status ||
				       results[count].status == STATUS_UNSUPPORTED,
			       "what check accepts is converted");
	}
	compare_totals(results);
	compare_threads(results, input);
	reopen_pack(results, input.salvage);
	reopen_repaired(result_of(results, "repair"));
	while (count--)
		drop_result(&results[count]);
}

void harness_convert(struct bytes bytes, enum harness_route route)
{
	struct recording_input input = { bytes, route };
	if (status_of("check", input)) {
		harness_expect(status_of("to-json --records", input),
			       "what check refuses is not converted");
		input.salvage = true;
		if (status_of("to-json --records", input))
			return;
	}
	run_all(input);
}

void harness_salvage(const struct command_form *form, struct bytes bytes)
{
	struct result result = run(form, (struct recording_input){ bytes, THROUGH_FILE, true });
	drop_result(&result);
}
