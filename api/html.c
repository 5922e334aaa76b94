#include "api/html.h"

#include "api/summarize.h"
#include "convert/html.h"

#include <pthread.h>
#include <stdlib.h>

/* Passes notices on, and keeps them for whoever opens the page without having seen them. */
struct notice_log {
	const struct notifier *next;
	pthread_mutex_t lock;
	ARRAY(struct html_notice) notices;
	struct intern texts;
	bool failed;
};

static void log_notice(void *context, enum notice_level level, const char *text)
{
	struct notice_log *log = context;
	pthread_mutex_lock(&log->lock);
	if (intern_find(&log->texts, text, strlen(text)) == NO_INDEX) {
		struct html_notice notice = { level, intern_keep(&log->texts, text) };
		log->failed |= !notice.text || !ARRAY_PUSH(&log->notices, notice);
	}
	pthread_mutex_unlock(&log->lock);
	if (log->next && log->next->notice)
		log->next->notice(log->next->context, level, text);
}

static void pass_progress(void *context, const char *stage, uint64_t done, uint64_t total)
{
	notify_progress(((struct notice_log *)context)->next, stage, done, total);
}

/* Warnings first. The order of arrival depends on the threads, and the page must not. */
static int compare_notices(const void *left, const void *right)
{
	const struct html_notice *a = left, *b = right;
	return a->level != b->level ? (int)b->level - (int)a->level : strcmp(a->text, b->text);
}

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
	struct notifier notifier = { log_notice, pass_progress, log };
	input.notifier = input.symbols.notifier = &notifier;
	input.is_one_of_several |= base_path != NULL;
	struct summary_detail detail = { .pids = true, .tids = true, .time = true };
	if (!summarize(&input, detail, summary, err) ||
	    (base_path && !summarize_base(&input, base_path, detail, summary, base, err)))
		return false;
	warn_unless_events_shared(&notifier, summary, base);
	if (log->notices.count)
		qsort(log->notices.items, log->notices.count, sizeof *log->notices.items,
		      compare_notices);
	return !log->failed || FAIL_MEMORY(err);
}

bool convert_to_html(const struct input_options *input, const struct html_options *options,
		     struct output *out, struct error *err)
{
	struct notice_log log = { .next = input->notifier, .lock = PTHREAD_MUTEX_INITIALIZER };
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
	free(log.notices.items);
	intern_free(&log.texts);
	pthread_mutex_destroy(&log.lock);
	return ok;
}
