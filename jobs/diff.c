#include "jobs/diff.h"

#include "base/scoped.h"
#include "jobs/conversion.h"
#include "jobs/summarize.h"
#include "profile/run_names.h"

struct reading {
	const struct notifier *notifier;
	struct input_options input; /* with a notifier that leaves out repeats */
	struct image_cache *images;
	struct runs *runs;
	struct diff *diff;
	enum side side;
	struct flaw_limit flaws[SIDES];
	size_t lacking_event;
	struct error lacking_event_error;
};

static void pass_on_notice(void *context, const struct notice *notice)
{
	struct reading *reading = context;
	if (flaw_limit_allows(&reading->flaws[reading->side], notice, 1))
		notify_of(reading->notifier, notice);
}

static void pass_on_progress(void *context, const char *stage, uint64_t done, uint64_t total)
{
	const struct reading *reading = context;
	notify_progress(reading->notifier, stage, done, total);
}

/* A run that counted twice would make its side look steadier than it is. */
static bool is_repeated(struct reading *reading, const struct run *run)
{
	for (const struct run *other = reading->runs->items; other < run; other++) {
		if (strcmp(run->name, other->name) != 0 && !file_is_same(run->name, other->name) &&
		    !run_is_copy(run, other))
			continue;
		if (other->side == run->side) {
			reading->diff->repeated_file = run->name;
			return true;
		}
		reading->diff->shared_file = run->name;
	}
	return false;
}

static bool read_run(struct reading *reading, const char *path, struct error *err)
{
	struct runs *runs = reading->runs;
	if (!ARRAY_PUSH(runs, (struct run){ input_name_of(path), reading->side }))
		return FAIL_MEMORY(err);
	struct run *run = &runs->items[runs->count - 1];
	const struct run *model = runs->count > 1 ? runs->items : NULL;
	if (summarize_run(&reading->input, path, reading->images, model, run, err)) {
		if (run->is_salvaged && reading->diff->gate.is_set) {
			error_set(err, STATUS_UNSUPPORTED, NO_OFFSET,
				  "can't compare: %s is damaged, so an unknown part of its run is "
				  "missing",
				  run->name);
			error_hint(
				err,
				"record it again; without --fail-above, diff shows what is left");
			return false;
		}
		if (!run_check(run, runs->items, err))
			return false;
		if (!is_repeated(reading, run))
			return true;
	} else if (err->status == STATUS_USAGE && reading->input.filter.event) {
		reading->lacking_event++;
		reading->lacking_event_error = *err;
	} else {
		return false;
	}
	summary_free(&run->summary);
	runs->count--;
	return true;
}

static bool read_side(struct reading *reading, enum side side, const char *const *paths,
		      size_t count, struct error *err)
{
	reading->side = side;
	for (size_t i = 0; i < count; i++)
		if (!read_run(reading, paths[i], err))
			return false;
	return true;
}

static bool read_runs(const struct input_options *input, const struct diff_options *options,
		      struct runs *runs, struct diff *diff, struct error *err)
{
	struct reading reading = { input->notifier, *input, .runs = runs, .diff = diff };
	struct notifier notifier = { pass_on_notice, pass_on_progress, &reading };
	reading.input.notifier = &notifier;
	reading.input.symbols.split_unnamed = true;
	reading.images = image_cache_new(&reading.input.symbols, err);
	bool ok = reading.images &&
		  read_side(&reading, SIDE_BASE, options->bases, options->base_count, err) &&
		  read_side(&reading, SIDE_NEW, input->paths, input->path_count, err);
	image_cache_free(reading.images);
	if (reading.flaws[SIDE_BASE].untold || reading.flaws[SIDE_NEW].untold)
		notify(input->notifier, NOTICE_NOTE,
		       "other runs have such flaws too; 'pconv info FILE' shows those of one");
	if (!ok || !reading.lacking_event)
		return ok;
	/* An event that no run has is wrong usage. One that only some have keeps them apart. */
	*err = reading.lacking_event_error;
	err->status = runs->count ? STATUS_UNSUPPORTED : err->status;
	return false;
}

static bool shape_runs(const struct input_options *input, struct runs *runs, struct error *err)
{
	struct summary **summaries = calloc(runs->count + 1, sizeof *summaries);
	if (!summaries)
		return FAIL_MEMORY(err);
	for (size_t i = 0; i < runs->count; i++)
		summaries[i] = &runs->items[i].summary;
	/* The sides are often programs with different names. */
	struct input_options shaping = *input;
	shaping.shape.omits_thread_names = true;
	bool ok = summarize_shape(&shaping, summaries, runs->count, err);
	free(summaries);
	return ok;
}

static size_t common_length(const char *a, const char *b)
{
	size_t length = 0;
	while (a[length] && a[length] == b[length])
		length++;
	return length;
}

/* The shell makes "--base old1 old2 new1 new2" of "--base old* new*". */
static const char *find_misplaced(const struct input_options *input,
				  const struct diff_options *options)
{
	const char *first = input->paths[0], *last = input->paths[input->path_count - 1];
	return options->base_count == 1 && options->is_base_before_file &&
			       common_length(first, options->bases[0]) > common_length(first, last)
		       ? first
		       : NULL;
}

bool diff_write(const struct input_options *input, const struct diff_options *options,
		struct buffer *out, bool *has_regressed, struct error *err)
{
	SCOPED(runs) struct runs runs = { 0 };
	SCOPED(comparison) struct comparison comparison = { 0 };
	struct diff diff = { .runs = &runs,
			     .comparison = &comparison,
			     .gate = options->gate,
			     .limit = options->limit,
			     .labels = input->labels,
			     .label_count = input->label_count,
			     .misplaced_file = find_misplaced(input, options) };
	if (diff.misplaced_file && options->gate.is_set) {
		error_set(err, STATUS_USAGE, NO_OFFSET,
			  "%s is on the new side, but is named like the base %s",
			  diff.misplaced_file, options->bases[0]);
		error_hint(err, "put a pattern for the base in quotes, as in --base 'old*.data'; "
				"if the sides are right, give --base after the other files");
		return false;
	}
	/* Names are matched first, so that a pattern or a least share treats both sides alike. */
	if (!read_runs(input, options, &runs, &diff, err) ||
	    !runs_match_names(&runs, &diff.mixed_module, err) || !shape_runs(input, &runs, err) ||
	    !comparison_make(&comparison, &runs, err))
		return false;
	if (options->form == DIFF_JSON)
		diff_append_json(&diff, out);
	else if (options->form == DIFF_MARKDOWN)
		diff_append_markdown(&diff, out);
	else
		diff_append_text(&diff, options->style, out);
	*has_regressed = diff_fails(&diff);
	return !out->failed || FAIL_MEMORY(err);
}
