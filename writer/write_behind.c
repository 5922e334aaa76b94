#include "writer/write_behind.h"

#include "base/work_queue.h"
#include "format/record.h"

#include <stdlib.h>

enum {
	USUAL_LOAD = 512 << 10,
	MOST_WAITING = 32 << 20,
	WATCH_EVERY_MS = 250,
};

/* Records, with a FINISHED_ROUND after each round. */
struct load {
	struct buffer records;
	bool has_round_end;
};

/* At most one task is out, because a writer serves one thread at a time. */
struct write_behind {
	struct task task;
	struct writer *writer;
	struct load writing; /* the task's */

	struct work_queue *queue;
	struct load waiting;
	struct buffer held; /* what follows `waiting` */
	uint64_t written;
	bool round_has_records, is_holding;
};

static bool write_load(struct task *task, unsigned worker, struct error *err)
{
	(void)worker;
	struct write_behind *behind = (struct write_behind *)task;
	const struct buffer *records = &behind->writing.records;
	return writer_add(behind->writer, (struct bytes){ records->data, records->size }, err) &&
	       (!behind->writing.has_round_end || writer_flush(behind->writer, err));
}

struct write_behind *write_behind_new(struct writer *writer, struct error *err)
{
	struct write_behind *behind = malloc(sizeof *behind);
	if (!behind) {
		error_set_no_memory(err);
		return NULL;
	}
	*behind = (struct write_behind){ { .run = write_load, .ok = true }, writer };
	if ((behind->queue = work_queue_new(2, err)))
		return behind;
	free(behind);
	return NULL;
}

void write_behind_free(struct write_behind *behind)
{
	if (!behind)
		return;
	work_queue_free(behind->queue);
	buffer_free(&behind->writing.records);
	buffer_free(&behind->waiting.records);
	buffer_free(&behind->held);
	free(behind);
}

/* Gives the writer what waits, unless it is busy. */
static bool pass_on(struct write_behind *behind, struct error *err)
{
	if (behind->waiting.records.failed || behind->held.failed)
		return FAIL_MEMORY(err);
	work_queue_take_if_done(behind->queue);
	if (work_queue_count(behind->queue))
		return true;
	behind->written = writer_size(behind->writer);
	if (!behind->task.ok) {
		*err = behind->task.error;
		return false;
	}
	if (!behind->waiting.records.size)
		return true;
	struct buffer spare = behind->writing.records;
	spare.size = 0;
	behind->writing = behind->waiting;
	behind->waiting = (struct load){ spare };
	work_queue_add(behind->queue, &behind->task);
	return true;
}

static struct buffer *newest_records(struct write_behind *behind)
{
	return behind->is_holding ? &behind->held : &behind->waiting.records;
}

bool write_behind_add(struct write_behind *behind, struct bytes records, struct error *err)
{
	buffer_append(newest_records(behind), records.data, records.size);
	behind->round_has_records = true;
	return behind->waiting.records.size < USUAL_LOAD || pass_on(behind, err);
}

size_t write_behind_waiting(const struct write_behind *behind)
{
	return behind->waiting.records.size + behind->held.size;
}

bool write_behind_is_full(const struct write_behind *behind)
{
	return write_behind_waiting(behind) >= MOST_WAITING;
}

uint64_t write_behind_written(const struct write_behind *behind)
{
	return behind->written;
}

bool write_behind_end_round(struct write_behind *behind, struct error *err)
{
	if (behind->round_has_records) {
		struct buffer *records = newest_records(behind);
		records->big_endian = HOST_BIG_ENDIAN;
		if (!record_encode(&(struct record){ .raw.type = RECORD_FINISHED_ROUND }, records,
				   err))
			return false;
		behind->waiting.has_round_end = true;
		behind->round_has_records = false;
	}
	return pass_on(behind, err);
}

void write_behind_hold(struct write_behind *behind, bool is_holding)
{
	behind->is_holding = is_holding;
}

size_t write_behind_held(const struct write_behind *behind)
{
	return behind->held.size;
}

bool write_behind_release(struct write_behind *behind, struct bytes first, size_t size,
			  struct error *err)
{
	struct buffer *held = &behind->held;
	buffer_append(&behind->waiting.records, first.data, first.size);
	if (size) {
		buffer_append(&behind->waiting.records, held->data, size);
		memmove(held->data, held->data + size, held->size -= size);
		behind->waiting.has_round_end = true;
	}
	return pass_on(behind, err);
}

static void wait_for_task(struct write_behind *behind, struct wait_watch watch)
{
	unsigned steps = writer_steps(behind->writer), stalled_ms = 0;
	while (work_queue_count(behind->queue) &&
	       !work_queue_take_within(behind->queue, WATCH_EVERY_MS)) {
		unsigned before = steps;
		steps = writer_steps(behind->writer);
		stalled_ms = steps == before ? stalled_ms + WATCH_EVERY_MS : 0;
		if (watch.notice && steps % 2)
			watch.notice(watch.context, stalled_ms);
	}
}

bool write_behind_wait(struct write_behind *behind, struct wait_watch watch, struct error *err)
{
	do {
		wait_for_task(behind, watch);
		if (!pass_on(behind, err))
			return false;
	} while (work_queue_count(behind->queue));
	return true;
}

static bool finish_writer(struct task *task, unsigned worker, struct error *err)
{
	(void)worker;
	return writer_finish(((struct write_behind *)task)->writer, err);
}

bool write_behind_finish(struct write_behind *behind, struct wait_watch watch, struct error *err)
{
	behind->task.run = finish_writer;
	work_queue_add(behind->queue, &behind->task);
	wait_for_task(behind, watch);
	if (!behind->task.ok)
		*err = behind->task.error;
	return behind->task.ok;
}
