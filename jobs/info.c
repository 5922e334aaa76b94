#include "jobs/info.h"

#include "base/scoped.h"
#include "convert/info_facts.h"

#include <stdio.h>

enum {
	MOST_FUNCTIONS = 10,
};

const char *info_type_name(uint32_t type, char scratch[static 24])
{
	snprintf(scratch, 24, "UNKNOWN_%u", type);
	return record_type_name(type) ? record_type_name(type) : scratch;
}

static struct event_facts *gather_events(const struct pass *pass)
{
	const struct event_list *list = &pass->recording->events;
	struct event_facts *events = calloc(list->all.count + 1, sizeof *events);
	for (size_t i = 0; events && i < list->all.count; i++) {
		struct event_total total = profile_event_total(pass->profile, list->all.items[i]);
		events[i] = (struct event_facts){ list->all.items[i], total.samples, total.weight };
	}
	for (size_t i = 0; events && i < pass->census.counters.count; i++) {
		struct counter_total counter = pass->census.counters.items[i];
		struct event_facts *event = &events[counter.event->index];
		event->is_counted = true;
		event->count = add_saturating(event->count, counter.value);
	}
	return events;
}

bool info_diagnose(const struct info_facts *facts, struct notifier sink, struct error *err)
{
	for (size_t i = 0; i < facts->log->notices.count; i++) {
		struct notice notice = facts->log->notices.items[i];
		if (notice.level == NOTICE_WARNING)
			notify_of(&sink,
				  &(struct notice){ notice.text, NULL, "reading", notice.level });
	}
	return diagnose(facts->pass, sink, err);
}

static bool describe(const struct input_options *input, struct notice_log *log, enum info_form form,
		     struct output *out, struct error *err)
{
	static const char *const layouts[] = {
		[LAYOUT_FILE] = "file",
		[LAYOUT_PIPE] = "pipe",
		[LAYOUT_DIRECTORY] = "directory",
	};
	SCOPED(pass) struct pass pass = { 0 };
	if (!pass_open(&pass, input, 0, NULL, err) ||
	    !pass_run(&pass, (struct summary_detail){ .pids = true }, (struct sample_sink){ 0 },
		      err) ||
	    !pass_has_chosen_event(&pass, err) || !notice_log_finish(log, err))
		return false;

	struct info_facts facts = {
		.pass = &pass,
		.profile = profile_facts(pass.profile),
		.log = log,
		.events = gather_events(&pass),
		.layout = layouts[pass.recording->layout],
		.is_compressed = census_count(&pass.census, RECORD_COMPRESSED) ||
				 census_count(&pass.census, RECORD_COMPRESSED2),
	};
	bool ok = (facts.events || FAIL_MEMORY(err)) &&
		  hotspots_find(&pass.summary, MOST_FUNCTIONS, &facts.hotspots, err) &&
		  (form == INFO_JSON ? info_append_json(&facts, &out->buffer, err)
				     : info_append_text(&facts, form == INFO_TEXT_IN_FULL,
							&out->buffer, err));
	hotspots_free(&facts.hotspots);
	free(facts.events);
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
