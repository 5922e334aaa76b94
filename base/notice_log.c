#include "base/notice_log.h"

#include <stdlib.h>
#include <string.h>

static void keep_notice(void *context, enum notice_level level, const char *text)
{
	struct notice_log *log = context;
	pthread_mutex_lock(&log->lock);
	if (intern_find(&log->texts, text, strlen(text)) == NO_INDEX) {
		struct logged_notice notice = { level, intern_keep(&log->texts, text) };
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

void notice_log_init(struct notice_log *log, const struct notifier *next)
{
	*log = (struct notice_log){ .notifier = { keep_notice, pass_progress, log },
				    .next = next,
				    .lock = PTHREAD_MUTEX_INITIALIZER };
}

static int compare_notices(const void *left, const void *right)
{
	const struct logged_notice *a = left, *b = right;
	return a->level != b->level ? (int)b->level - (int)a->level : strcmp(a->text, b->text);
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
