/*
 * work_queue: the one way in which pconv hands work to other threads, and gets it back.
 *
 * One thread owns a queue. It adds tasks, and takes them back in the same order, so that what it
 * does with them does not depend on timing. While it waits, it runs tasks itself.
 * Between adding and taking, a task belongs to whichever thread runs it.
 */
#pragma once

#include "base/error.h"

/* The first member of a struct that holds the task's input and its result. */
struct task {
	/* `worker` is below the queue's jobs. No two tasks with the same one run at once. */
	bool (*run)(struct task *task, unsigned worker, struct error *err);
	bool ok;
	struct error error;

	struct task *next; /* the queue's own, as is the rest */
	bool is_done;
};

struct work_queue;

/* `jobs` counts the owner. Threads start when there is work; if one fails to, the rest go on. */
struct work_queue *work_queue_new(unsigned jobs, struct error *err);

/* Waits for the tasks that have started, and leaves out the others. Accepts NULL. */
void work_queue_free(struct work_queue *queue);

void work_queue_add(struct work_queue *queue, struct task *task);

/* How many tasks have been added and not taken. */
size_t work_queue_count(const struct work_queue *queue);

/* The oldest task, once it is done. NULL if there is none. */
struct task *work_queue_take(struct work_queue *queue);

/* The same, but NULL after that long. It runs no task, unless there is no other thread. */
struct task *work_queue_take_within(struct work_queue *queue, unsigned milliseconds);

/* The same, but NULL in place of waiting for another thread. */
struct task *work_queue_take_if_done(struct work_queue *queue);
