#include "jobs/html.h"

#include "base/scoped.h"
#include "convert/html.h"
#include "jobs/summarize.h"

#include <stdio.h>

/* The page then compares the first of each; see html/profile.js. */
static void warn_unless_events_shared(const struct notifier *notifier, const struct summary *after,
				      const struct summary *base)
{
	for (size_t i = 0; i < after->events.count; i++)
		for (size_t j = 0; j < base->events.count; j++)
			if (!strcmp(after->events.items[i].name, base->events.items[j].name))
				return;
	if (!after->events.count || !base->events.count)
		return;
	char text[NOTICE_TEXT_SIZE];
	snprintf(text, sizeof text,
		 "the recordings share no event, so %s is compared with the base's %s",
		 after->events.items[0].name, base->events.items[0].name);
	notify_of(notifier, &(struct notice){ text, "they may not be in the same unit",
					      .level = NOTICE_WARNING, .share = 1 });
}

static void tell_of_sources(const struct source_set *sources, const struct notifier *notifier)
{
	size_t unread = 0, changed = 0;
	for (size_t i = 0; i < sources->count; i++) {
		const struct source_file *file = &sources->items[i].file;
		unread += !source_file_was_read(file);
		changed += source_file_was_read(file) && file->state != SOURCE_READ;
	}
	if (!sources->count)
		notify(notifier, NOTICE_WARNING,
		       "no sample has a source line, so the page has no source\n"
		       "build with -g");
	if (sources->count < sources->names.entries.count)
		notify(notifier, NOTICE_WARNING,
		       "the source is over 256 MB, so %zu files are left out",
		       sources->names.entries.count - sources->count);
	if (unread)
		notify(notifier, unread == sources->count ? NOTICE_WARNING : NOTICE_NOTE,
		       "%zu of %zu source files are missing or can't be read\n"
		       "--source-prefix OLD=NEW finds a tree that has moved",
		       unread, sources->count);
	if (changed)
		notify(notifier, NOTICE_WARNING,
		       "%zu of %zu source files may have changed since the build, so their text "
		       "may not fit their lines",
		       changed, sources->count);
}

static bool read_sources(struct source_set *sources, const struct input_options *input,
			 const struct summary *summary, struct error *err)
{
	if (!source_set_read_all(sources, summary, &input->sources,
				 input_recorded_ns(input, summary->start_wall_ns), err))
		return false;
	tell_of_sources(sources, input->notifier);
	return true;
}

static bool summarize_both(const struct input_options *input, const char *base_path,
			   struct summary *summary, struct summary *base, struct error *err)
{
	struct summary_detail detail = {
		.pids = true, .tids = true, .time = true, .in_order = true
	};
	if (!summarize(input, detail, summary, err) ||
	    (base_path && !summarize_base(input, base_path, detail, summary, base, err)) ||
	    !summarize_shape(input, (struct summary *[]){ summary, base }, 2, err))
		return false;
	warn_unless_events_shared(input->notifier, summary, base);
	return true;
}

bool convert_to_html(const struct input_options *input, const struct html_options *options,
		     struct output *out, struct error *err)
{
	/* Whoever opens the page may not have seen the warnings. */
	struct notice_log log;
	notice_log_init(&log, input->notifier);
	struct input_options logged = *input;
	logged.notifier = logged.symbols.notifier = &log.notifier;
	logged.symbols.split_unnamed = true;
	logged.symbols.lines = input->symbols.inlines;
	logged.is_one_of_several |= options->base != NULL;

	struct summary summary = { 0 }, base = { 0 };
	SCOPED(source_set) struct source_set sources = { 0 };
	bool ok = summarize_both(&logged, options->base, &summary, &base, err) &&
		  (!options->source || read_sources(&sources, &logged, &summary, err)) &&
		  notice_log_finish(&log, err);
	struct html_page page = {
		.title = options->title,
		.main = { &summary, input->paths, input->path_count },
		.base = { options->base ? &base : NULL, &options->base, 1 },
		.normalize = options->normalize,
		.filter = &input->filter,
		.shape = &input->shape,
		.sources = options->source ? &sources : NULL,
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
