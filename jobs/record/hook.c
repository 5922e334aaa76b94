#include "jobs/record/hook.h"

#include "base/clock.h"
#include "base/scoped.h"
#include "base/work_queue.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	LOOK_EVERY_MS = 100,
	SLOW_AFTER_S = 60,
	LONGEST_RUN_S = 600,
	FEWEST_WAITING_TO_TELL = 2,
	SPEAK_OF_WAIT_AFTER_MS = 1000,
	LONGEST_LAST_WAIT_S = 30,
};

struct hook {
	struct task task;
	const char *command;
	struct child_origin origin;
	struct shelf *shelf;
	struct work_queue *queue;
	atomic_bool gives_up;
	size_t waiting_to_tell; /* doubles, so that a long delay makes few lines */
};

/* On its thread. */

static void tell_if_slow(struct hook *hook, const char *path, int64_t seconds, bool *has_told)
{
	size_t waiting = hook->shelf->waiting;
	if (waiting >= hook->waiting_to_tell) {
		hook->waiting_to_tell = 2 * waiting;
		notify(hook->shelf->notifier, NOTICE_WARNING,
		       "the --on-file command is slow: it still runs for %s, and %zu later files "
		       "wait",
		       path, waiting);
	} else if (seconds >= SLOW_AFTER_S && !*has_told) {
		*has_told = true;
		notify(hook->shelf->notifier, NOTICE_WARNING,
		       "the --on-file command is slow: it has run for %d s for %s", SLOW_AFTER_S,
		       path);
	}
}

static void see_through(struct hook *hook, struct child *shell, const char *path)
{
	const struct notifier *notifier = hook->shelf->notifier;
	int64_t began_ms = monotonic_ms();
	for (bool has_told = false; !child_has_ended(shell);) {
		int64_t seconds = (monotonic_ms() - began_ms) / 1000;
		if (hook->gives_up || seconds >= LONGEST_RUN_S) {
			child_terminate(shell);
			notify(notifier, NOTICE_WARNING,
			       "ended the --on-file command for %s, which had not finished after "
			       "%u s",
			       path, (unsigned)seconds);
			return;
		}
		if (!poll(&(struct pollfd){ shell->exit_fd, POLLIN }, 1, LOOK_EVERY_MS))
			tell_if_slow(hook, path, seconds, &has_told);
	}
	if (shell->fatal_signal)
		notify(notifier, NOTICE_WARNING,
		       "the --on-file command for %s was ended by a signal: %s", path,
		       strsignal(shell->fatal_signal));
	else if (shell->status)
		notify(notifier, NOTICE_WARNING,
		       "the --on-file command failed for %s, with status %d", path, shell->status);
}

static void run_for(struct hook *hook, const char *path)
{
	char argument[PATH_MAX + 2];
	snprintf(argument, sizeof argument, "%s%s", path[0] == '-' ? "./" : "", path);
	char *const words[] = {
		"/bin/sh", "-c", "--", (char *)hook->command, "sh", argument, NULL
	};
	SCOPED(child) struct child shell = { 0 };
	struct error err;
	if (child_spawn(&shell, words, &hook->origin, -1, &err) && child_release(&shell, &err))
		see_through(hook, &shell, path);
	else
		notify(hook->shelf->notifier, NOTICE_WARNING,
		       "the --on-file command failed for %s: %s", path, err.message);
}

static bool run_for_all(struct task *task, unsigned worker, struct error *err)
{
	(void)worker;
	(void)err;
	struct hook *hook = (struct hook *)task;
	hook->waiting_to_tell = FEWEST_WAITING_TO_TELL;
	for (shelf_stamp stamp; !hook->gives_up && shelf_lend(hook->shelf, &stamp);) {
		char path[PATH_MAX];
		shelf_path(hook->shelf, stamp, path);
		run_for(hook, path);
		shelf_give_back(hook->shelf);
	}
	return true;
}

/* On the recorder's. */

struct hook *hook_new(const char *command, const struct child_origin *origin, struct shelf *shelf,
		      struct error *err)
{
	struct hook *hook = malloc(sizeof *hook);
	if (!hook) {
		error_set_no_memory(err);
		return NULL;
	}
	*hook = (struct hook){ { .run = run_for_all }, command, .shelf = shelf };
	if (origin)
		hook->origin = *origin;
	hook->origin.environment = NULL; /* that of --runtimes is for the recorded command */
	hook->origin.is_apart = true;
	if ((hook->queue = work_queue_new(2, err)))
		return hook;
	free(hook);
	return NULL;
}

void hook_free(struct hook *hook)
{
	if (!hook)
		return;
	hook->gives_up = true;
	work_queue_free(hook->queue);
	free(hook);
}

void hook_wake(struct hook *hook)
{
	work_queue_take_if_done(hook->queue);
	if (!work_queue_count(hook->queue) && hook->shelf->waiting)
		work_queue_add(hook->queue, &hook->task);
}

void hook_finish(struct hook *hook, int stop_fd)
{
	const struct notifier *notifier = hook->shelf->notifier;
	int64_t began_ms = monotonic_ms();
	bool has_spoken = false;
	for (hook_wake(hook); work_queue_count(hook->queue) && !hook->gives_up; hook_wake(hook)) {
		if (work_queue_take_within(hook->queue, LOOK_EVERY_MS))
			continue;
		int64_t waited_ms = monotonic_ms() - began_ms;
		if (waited_ms >= SPEAK_OF_WAIT_AFTER_MS && !has_spoken) {
			has_spoken = true;
			notify(notifier, NOTICE_NOTE,
			       "waiting up to %d s for the --on-file command\nCtrl-C or SIGTERM "
			       "gives up",
			       LONGEST_LAST_WAIT_S);
		}
		hook->gives_up = waited_ms / 1000 >= LONGEST_LAST_WAIT_S ||
				 poll(&(struct pollfd){ stop_fd, POLLIN }, 1, 0) > 0;
	}
	while (work_queue_take(hook->queue))
		continue;
	size_t left = hook->shelf->waiting;
	if (!left)
		return;
	char path[PATH_MAX];
	shelf_path(hook->shelf, shelf_first_waiting(hook->shelf), path);
	notify(notifier, NOTICE_WARNING, "the --on-file command has not run for %zu %s%s", left,
	       left == 1 ? "file: " : "files, starting with ", path);
}
