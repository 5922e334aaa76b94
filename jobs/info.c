#include "jobs/info.h"

#include "base/scoped.h"
#include "convert/info_facts.h"
#include "jobs/conversion.h"
#include "jobs/summarize.h"

enum {
	MOST_FUNCTIONS = 10,
};

static bool describe(const struct input_options *input, struct notice_log *log, enum info_form form,
		     struct output *out, struct error *err)
{
	SCOPED(opened_input) struct opened_input opened = { 0 };
	SCOPED(profile) struct profile profile = { 0 };
	SCOPED(quality) struct quality quality = { 0 };
	struct hotspots hotspots = { 0 };
	if (!input_open(&opened, input, input_reader_options(input, 0), NULL, err) ||
	    !conversion_run(&opened, (struct summary_detail){ .tids = true, .in_order = true },
			    NULL, &profile, err) ||
	    !input_has_chosen_event(&opened, &profile.census, err) ||
	    !notice_log_finish(log, err) || !quality_assess(&profile, ALL_EVENTS, &quality, err) ||
	    !summarize_shape(input, (struct summary *[]){ &profile.summary }, 1, err))
		return false;

	struct info_facts facts = { .name = opened.name,
				    .recording = opened.recording,
				    .is_in_pack = reader_pack(opened.reader),
				    .is_filtered = filter_is_set(&input->filter) ||
						   input->shape.patterns.count,
				    .labels = input->labels,
				    .label_count = input->label_count,
				    .log = log,
				    .profile = &profile,
				    .quality = &quality,
				    .hotspots = &hotspots };
	bool ok = hotspots_find(&profile.summary, MOST_FUNCTIONS, &hotspots, err) &&
		  (form == INFO_JSON ? info_append_json(&facts, &out->buffer, err)
				     : info_append_text(&facts, form == INFO_TEXT_IN_FULL,
							&out->buffer, err));
	hotspots_free(&hotspots);
	return ok;
}

bool info_write(const struct input_options *input, enum info_form form, struct output *out,
		struct error *err)
{
	struct notice_log log;
	notice_log_init(&log, input->notifier);
	struct input_options logged = *input;
	logged.notifier = &log.notifier;
	bool ok = describe(&logged, &log, form, out, err);
	notice_log_free(&log);
	return ok;
}
