#include "base/notice_log.h"

#include <stdlib.h>
#include <string.h>

static void keep_notice(void *context, const struct notice *notice)
{
	struct notice_log *log = context;
	char text[NOTICE_TEXT_SIZE];
	notice_describe(notice, text);
	pthread_mutex_lock(&log->lock);
	if (intern_find(&log->texts, text, strlen(text)) == NO_INDEX) {
		struct notice kept = { .text = intern_keep(&log->texts, text),
				       .name = notice->name,
				       .level = notice->level,
				       .share = notice->share };
		log->failed |= !kept.text || !ARRAY_PUSH(&log->notices, kept);
	}
	pthread_mutex_unlock(&log->lock);
	notify_of(log->next, notice);
}

static void pass_progress(void *context, const char *stage, uint64_t done, uint64_t total)
{
	notify_progress(((struct notice_log *)context)->next, stage, done, total);
}

void notice_log_init(struct notice_log *log, const struct notifier *next)
{
	*log = (struct notice_log){ .notifier = { keep_notice, pass_progress, log },
				    .next = next,
				    .lock = PTHREAD_MUTEX_INITIALIZER };
}

static int compare_notices(const void *left, const void *right)
{
	const struct notice *a = left, *b = right;
	if (a->level != b->level)
		return (int)b->level - (int)a->level;
	return a->share != b->share ? (a->share > b->share ? -1 : 1) : strcmp(a->text, b->text);
}

bool notice_log_finish(struct notice_log *log, struct error *err)
{
	if (log->notices.count)
		qsort(log->notices.items, log->notices.count, sizeof *log->notices.items,
		      compare_notices);
	return !log->failed || FAIL_MEMORY(err);
}

void notice_log_free(struct notice_log *log)
{
	free(log->notices.items);
	intern_free(&log->texts);
	pthread_mutex_destroy(&log->lock);
}
