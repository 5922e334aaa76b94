#include "jobs/annotate.h"

#include "base/scoped.h"
#include "jobs/summarize.h"
#include "profile/function_choice.h"

static bool annotate_summary(const struct input_options *input,
			     const struct annotate_options *options, const struct summary *summary,
			     struct buffer *out, struct error *err)
{
	SCOPED(ranking) struct ranking functions = { 0 };
	if (!ranking_make(&functions, summary, RANK_BY_FUNCTION, err))
		return false;
	if (!functions.count) {
		annotation_write_empty(options->function ? options->function : "", options->as_json,
				       out);
		return !out->failed || FAIL_MEMORY(err);
	}
	const struct ranked *function =
		options->function ? function_choose(&functions, options->function, err)
				  : functions.items;

	SCOPED(annotation) struct annotation annotation = { 0 };
	SCOPED(listing) struct listing listing = { 0 };
	SCOPED(source_set) struct source_set sources = { 0 };
	if (!function || !annotation_make(&annotation, summary, function, err) ||
	    (options->shows_instructions &&
	     !listing_make(&listing, &annotation, input->code_files, input->notifier, err)) ||
	    !source_set_read(&sources, &annotation, &listing, &input->sources,
			     input_recorded_ns(input, summary->start_wall_ns), err))
		return false;

	struct annotation_view view = { &annotation, &functions,
					options->shows_instructions ? &listing : NULL, &sources,
					input->code_files };
	if (options->as_json)
		annotation_write_json(&view, out);
	else
		annotation_write_text(&view, options->layout, out);
	return (!out->failed || FAIL_MEMORY(err)) &&
	       annotation_diagnose(&view, input->notifier, err);
}

bool annotate(const struct input_options *input, const struct annotate_options *options,
	      struct buffer *out, struct error *err)
{
	SCOPED(code_files) struct code_files files = { 0 };
	struct input_options detailed = *input;
	detailed.symbols.lines = detailed.symbols.split_unnamed = true;
	detailed.code_files = &files;
	struct summary summary = { 0 };
	bool ok =
		(files.images = image_cache_new(&detailed.symbols, err)) &&
		summarize(&detailed, (struct summary_detail){ .in_order = true, .one_event = true },
			  &summary, err) &&
		summarize_shape(&detailed, &(struct summary *){ &summary }, 1, err) &&
		annotate_summary(&detailed, options, &summary, out, err);
	summary_free(&summary);
	return ok;
}
