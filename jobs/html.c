#include "jobs/html.h"

#include "convert/html.h"
#include "jobs/summarize.h"

/* The page then compares the first of each; see html/profile.js. */
static void warn_unless_events_shared(const struct notifier *notifier, const struct summary *after,
				      const struct summary *base)
{
	for (size_t i = 0; i < after->events.count; i++)
		for (size_t j = 0; j < base->events.count; j++)
			if (!strcmp(after->events.items[i].name, base->events.items[j].name))
				return;
	if (after->events.count && base->events.count)
		notify(notifier, NOTICE_WARNING,
		       "the recordings share no event, so %s is compared with the base's %s\n"
		       "they may not be in the same unit",
		       after->events.items[0].name, base->events.items[0].name);
}

static bool summarize_logged(struct input_options input, const char *base_path,
			     struct notice_log *log, struct summary *summary, struct summary *base,
			     struct error *err)
{
	input.notifier = input.symbols.notifier = &log->notifier;
	input.symbols.split_unnamed = true;
	input.is_one_of_several |= base_path != NULL;
	struct summary_detail detail = {
		.pids = true, .tids = true, .time = true, .in_order = true
	};
	if (!summarize(&input, detail, summary, err) ||
	    (base_path && !summarize_base(&input, base_path, detail, summary, base, err)) ||
	    !summarize_shape(&input, (struct summary *[]){ summary, base }, 2, err))
		return false;
	warn_unless_events_shared(input.notifier, summary, base);
	return notice_log_finish(log, err);
}

bool convert_to_html(const struct input_options *input, const struct html_options *options,
		     struct output *out, struct error *err)
{
	/* Whoever opens the page may not have seen the warnings. */
	struct notice_log log;
	notice_log_init(&log, input->notifier);
	struct summary summary = { 0 }, base = { 0 };
	bool ok = summarize_logged(*input, options->base, &log, &summary, &base, err);
	struct html_page page = {
		.title = options->title,
		.main = { &summary, input->paths, input->path_count },
		.base = { options->base ? &base : NULL, &options->base, 1 },
		.normalize = options->normalize,
		.labels = input->labels,
		.label_count = input->label_count,
		.notices = log.notices.items,
		.notice_count = log.notices.count,
	};
	ok = ok && html_write(&page, out, err);

	summary_free(&summary);
	summary_free(&base);
	notice_log_free(&log);
	return ok;
}
