#include "jobs/summarize.h"

#include "base/scoped.h"
#include "convert/diagnosis.h"

#include <inttypes.h>

enum {
	MOST_LISTED_EVENTS = 8,
	PROGRESS_STEPS = 1000,
};

/* Whichever thread finishes first, recordings are merged, and spoken of, in the order given. */
struct fleet {
	struct input_options input; /* as each pass sees it */
	const struct notifier *notifier;
	struct summary_detail detail;
	struct image_cache *images;
	struct summary_index merged;

	pthread_mutex_t lock;
	pthread_cond_t turn_changed;
	_Atomic size_t turn;
	size_t lacking_event;
	struct error lacking_event_error;
};

static bool summarize_one(const struct input_options *input, struct summary_detail detail,
			  struct summary *summary, struct error *err)
{
	SCOPED(pass) struct pass pass = { 0 };
	if (!pass_open(&pass, input, 0, NULL, err) ||
	    !pass_run(&pass, detail, (struct sample_sink){ 0 }, err) ||
	    !pass_has_chosen_event(&pass, err) || !diagnose_aloud(&pass, err))
		return false;
	*summary = pass.summary;
	pass.summary = (struct summary){ 0 };
	return true;
}

static bool merge_pass(struct fleet *fleet, struct pass *pass, struct error *err)
{
	const struct summary *merged = fleet->merged.summary;
	if (!summary_align_events(&pass->summary, merged, err))
		return false;
	if (fleet->detail.one_event && merged->events.count && pass->summary.events.count &&
	    summary_find_event(&pass->summary, merged->events.items[0].name) == NO_INDEX)
		notify(fleet->notifier, NOTICE_WARNING,
		       "%s is left out: it has samples of %s, but none of %s\n"
		       "record all with the same event, or convert them apart",
		       pass->name, pass->summary.events.items[0].name,
		       merged->events.items[0].name);
	return summary_merge(&fleet->merged, &pass->summary, err);
}

struct member {
	struct fleet *fleet;
	size_t index;
};

static void pass_on_notice(void *context, const struct notice *notice)
{
	const struct member *member = context;
	notify_of(member->fleet->notifier, notice);
}

/* The recording whose turn is next stands for how far all have come. */
static void pass_on_progress(void *context, const char *stage, uint64_t done, uint64_t total)
{
	const struct member *member = context;
	if (member->fleet->turn == member->index)
		notify_progress(member->fleet->notifier, stage,
				member->index * PROGRESS_STEPS +
					(total ? scale_u64(done, PROGRESS_STEPS, total) : 0),
				member->fleet->input.path_count * PROGRESS_STEPS);
}

static bool merge_member(void *context, size_t index, struct error *err)
{
	struct fleet *fleet = context;
	struct notifier notifier = { pass_on_notice, pass_on_progress,
				     &(struct member){ fleet, index } };
	struct input_options input = fleet->input;
	input.notifier = &notifier;
	SCOPED(pass) struct pass pass = { 0 };
	bool ok = pass_open(&pass, &input, index, fleet->images, err) &&
		  pass_run(&pass, fleet->detail, (struct sample_sink){ 0 }, err);

	pthread_mutex_lock(&fleet->lock);
	while (fleet->turn != index)
		pthread_cond_wait(&fleet->turn_changed, &fleet->lock);
	if (ok && !pass_has_chosen_event(&pass, &fleet->lacking_event_error))
		fleet->lacking_event++;
	ok = ok && diagnose_aloud(&pass, err) && merge_pass(fleet, &pass, err);
	fleet->turn++;
	pthread_cond_broadcast(&fleet->turn_changed);
	pthread_mutex_unlock(&fleet->lock);
	return ok;
}

static bool summarize_many(const struct input_options *input, struct summary_detail detail,
			   struct summary *summary, struct error *err)
{
	struct fleet fleet = { .input = *input,
			       .notifier = input->notifier,
			       .detail = detail,
			       .images = image_cache_new(&input->symbols, err),
			       .merged = { .summary = summary },
			       .lock = PTHREAD_MUTEX_INITIALIZER,
			       .turn_changed = PTHREAD_COND_INITIALIZER };
	unsigned jobs = input_jobs(input);
	fleet.input.jobs = (unsigned)MAX(jobs / input->path_count, 1);

	bool ok = fleet.images && parallel_for(jobs, input->path_count, merge_member, &fleet, err);
	if (ok && fleet.lacking_event == input->path_count) {
		*err = fleet.lacking_event_error;
		ok = false;
	}
	summary_index_free(&fleet.merged);
	image_cache_free(fleet.images);
	pthread_cond_destroy(&fleet.turn_changed);
	pthread_mutex_destroy(&fleet.lock);
	return ok;
}

static bool keep_one_event(const struct input_options *input, uint32_t chosen,
			   struct summary *summary, struct error *err)
{
	if (summary->events.count < 2)
		return true;
	SCOPED(buffer) struct buffer others = { 0 };
	for (size_t i = 0, listed = 0; i < summary->events.count; i++) {
		const struct summary_event *event = &summary->events.items[i];
		if (i != chosen && listed++ < MOST_LISTED_EVENTS)
			buffer_printf(&others, "%s%s (%" PRIu64 " samples)", listed > 1 ? ", " : "",
				      event->name, event->samples);
	}
	notify(input->notifier, NOTICE_NOTE,
	       "converting the event %s, and leaving out %s%s\n"
	       "--event NAME chooses another",
	       summary->events.items[chosen].name, buffer_text(&others),
	       summary->events.count > MOST_LISTED_EVENTS + 1 ? " and more" : "");
	return summary_select_events(summary, &chosen, 1, err);
}

static bool summarize_all_events(const struct input_options *input, struct summary_detail detail,
				 struct summary *summary, struct error *err)
{
	return (input->path_count == 1 ? summarize_one : summarize_many)(input, detail, summary,
									 err);
}

bool summarize(const struct input_options *input, struct summary_detail detail,
	       struct summary *summary, struct error *err)
{
	return summarize_all_events(input, detail, summary, err) &&
	       (!detail.one_event || keep_one_event(input, 0, summary, err));
}

bool summarize_base(const struct input_options *input, const char *base,
		    struct summary_detail detail, const struct summary *compared,
		    struct summary *summary, struct error *err)
{
	struct input_options base_input = *input;
	base_input.paths = &base;
	base_input.path_count = 1;
	base_input.is_one_of_several = true;
	if (!summarize_all_events(&base_input, detail, summary, err) ||
	    !summary_align_events(summary, compared, err))
		return false;
	if (!detail.one_event || !summary->events.count || !compared->events.count)
		return !detail.one_event || keep_one_event(&base_input, 0, summary, err);

	const char *wanted = compared->events.items[0].name;
	uint32_t same = summary_find_event(summary, wanted);
	if (same != NO_INDEX)
		return summary_select_events(summary, &same, 1, err);
	notify(input->notifier, NOTICE_WARNING,
	       "%s has no samples of %s, so that is compared with its %s\n"
	       "the two columns may not be in the same unit",
	       base, wanted, summary->events.items[0].name);
	return keep_one_event(&base_input, 0, summary, err);
}
