/* hook: runs the command of --on-file for each file on the shelf, in order, on another thread. */
#pragma once

#include "capture/child.h"
#include "jobs/record/shelf.h"

struct hook;

/* Borrows all. `origin` may be NULL. */
struct hook *hook_new(const char *command, const struct child_origin *origin, struct shelf *shelf,
		      struct error *err);
void hook_free(struct hook *hook); /* accepts NULL; ends a command that still runs */

/* After a file has been added to the shelf. It never waits. */
void hook_wake(struct hook *hook);

/* Waits for the files that are left: for a limited time, and until `stop_fd` is readable. */
void hook_finish(struct hook *hook, int stop_fd);
