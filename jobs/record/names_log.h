/* names_log: the stored names of a recording in the making. Any thread may call these. */
#pragma once

#include "base/notice.h"
#include "format/stored_names.h"

#include <pthread.h>

struct names_log {
	pthread_mutex_t lock; /* for the rest */
	struct names_encoder encoder;
	uint64_t taken;
	bool is_closed, is_full;
};

#define NAMES_LOG_INIT ((struct names_log){ .lock = PTHREAD_MUTEX_INITIALIZER })

void names_log_free(struct names_log *log);

/* Does nothing once the log is closed, which it also is when it has reached its limit. */
void names_log_add(struct names_log *log, const struct module_key *module,
		   const struct stored_address *address);

void names_log_close(struct names_log *log);
bool names_log_is_closed(struct names_log *log);
bool names_log_is_full(struct names_log *log);

/* Hands over what was added since the last call, and says where in the log that starts. */
struct buffer names_log_take(struct names_log *log, uint64_t *position);
