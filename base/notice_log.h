/* notice_log: passes notices on, and keeps them for an output that is read later. */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "base/intern.h"
#include "base/notice.h"

#include <pthread.h>

struct notice_log {
	struct notifier notifier; /* the one to hand out */
	const struct notifier *next;
	pthread_mutex_t lock;
	ARRAY(struct notice) notices; /* each once, all in its `text` */
	struct intern texts;
	bool failed;
};

/* `log` must not move afterwards. `next` may be NULL. */
void notice_log_init(struct notice_log *log, const struct notifier *next);

/* Sorts the notices, the largest warning first. Their order of arrival depends on the threads. */
MUST_CHECK bool notice_log_finish(struct notice_log *log, struct error *err);

void notice_log_free(struct notice_log *log);
