/* users: finds a user, and in /proc the processes that run as that user. */
#pragma once

#include "capture/descendants.h"

#define ANY_USER ((uid_t)(-1))

/* A name, or else a number, which needs no account. */
MUST_CHECK bool user_find(const char *text, uid_t *user, struct error *err);

/*
 * Appends the running processes with that effective id that are not yet among `processes`. This
 * process is left out, and so are its children unless the user is ANY_USER.
 */
MUST_CHECK bool user_append_processes(struct process_list *processes, uid_t user,
				      const struct capture_system *system, struct error *err);
