/*
 * remote: files from the debuginfod servers in $DEBUGINFOD_URLS, with --debuginfod only.
 * Its library is loaded on first use, because linking it would slow every start.
 */
#pragma once

#include "symbols/module_set.h"

#include <pthread.h>

/* Zeroed, with the lock initialised, is ready. */
struct remote {
	pthread_mutex_t lock;
	bool started, warned, has_timed_out;
	struct remote_client *client; /* NULL if there is none to be had */
};

void remote_free(struct remote *remote);

enum remote_file {
	REMOTE_BINARY,
	REMOTE_DEBUG,
};

/* `fd` is -1 if the file is not to be had. The caller checks its build id. */
MUST_CHECK bool remote_fetch(const struct module_set *set, enum remote_file kind,
			     const struct build_id *id, int *fd, struct error *err);
