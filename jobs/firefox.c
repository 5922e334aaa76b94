#include "jobs/firefox.h"

#include "base/scoped.h"
#include "base/text.h"
#include "convert/firefox.h"
#include "jobs/conversion.h"
#include "jobs/summarize.h"
#include "profile/timeline_shape.h"

/* Tracepoints are not left out, since they become markers. */
static bool note_left_out(const struct notifier *notifier, const struct timeline *timeline,
			  struct error *err)
{
	const struct profile *profile = timeline->profile;
	size_t count = profile->summary.events.count, listed = 0;
	struct summary_event *events = calloc(count + 1, sizeof *events);
	if (!events)
		return FAIL_MEMORY(err);
	for (size_t slot = 0; slot < profile->tallies.count; slot++) {
		uint32_t event = profile->tallies.items[slot].in_summary;
		if (event != NO_INDEX && (!event || !timeline->is_traced[slot]))
			events[event] = profile->summary.events.items[event];
	}
	for (size_t i = 0; i < count; i++)
		if (events[i].name)
			events[listed++] = events[i];
	bool ok = summarize_note_choice(notifier, events, listed, err);
	free(events);
	return ok;
}

static void note_what_is_missing(const struct notifier *notifier, const struct timeline *timeline)
{
	if (timeline->untimed_samples)
		notify(notifier, NOTICE_WARNING,
		       "samples without a time are put at the end of their tracks: %zu\n"
		       "the totals are right, but not those of a range of time",
		       timeline->untimed_samples);
	if (!timeline->tracks.count)
		notify(notifier, NOTICE_WARNING,
		       "the timeline has no threads, and the viewer will not open it");
}

static bool convert_logged(struct input_options input, const struct firefox_options *options,
			   struct output *out, struct error *err)
{
	input.notifier = input.symbols.notifier = &options->log->notifier;
	input.symbols.lines = input.symbols.inlines;
	input.filter.keeps_tracepoints = true;
	SCOPED(opened_input) struct opened_input opened = { 0 };
	SCOPED(profile) struct profile profile = { 0 };
	SCOPED(timeline_sink) struct timeline_sink keeping = { 0 };
	SCOPED(timeline) struct timeline timeline = { 0 };
	struct sink sink = timeline_sink_of(&keeping);
	struct summary_detail detail = { .tids = shape_is_set(&input.shape),
					 .in_order = true,
					 .renumberings = true,
					 .first = wait_request_of(input.filter.event) };
	if (!input_open(&opened, &input, input_reader_options(&input, 0), NULL, err) ||
	    !conversion_run(&opened, detail, &sink, &profile, err) ||
	    !input_has_chosen_event(&opened, &profile.census, err) ||
	    !conversion_diagnose(&opened, &profile, 0, err) ||
	    !timeline_sink_join(&keeping, &profile, &timeline.samples, err) ||
	    !timeline_shape(&timeline.samples, &profile, &input.shape, input.notifier, err) ||
	    !timeline_build(&timeline, &keeping, &profile, &input.filter, err) ||
	    !note_left_out(input.notifier, &timeline, err))
		return false;
	note_what_is_missing(input.notifier, &timeline);
	return firefox_write(&timeline, opened.recording, options, out, err);
}

bool convert_to_firefox(const struct input_options *input, bool is_gzipped, struct output *out,
			struct error *err)
{
	/* Whoever opens the profile may not have seen the warnings. */
	struct notice_log log;
	notice_log_init(&log, input->notifier);
	struct firefox_options options = { text_base_name(input_name(input, 0)), is_gzipped,
					   input->labels, input->label_count, &log };
	bool ok = convert_logged(*input, &options, out, err);
	notice_log_free(&log);
	return ok;
}
