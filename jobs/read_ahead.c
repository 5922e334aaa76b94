#include "jobs/read_ahead.h"

#include "base/parallel.h"

enum {
	MOST_QUEUED = 4,
	SMALLEST_FOR_THREAD = 512 << 10,
};

struct pipeline {
	struct reader *reader;
	struct batch_sink sink;
	const struct notifier *notifier;
	bool threaded;

	/* The reading side's. */
	struct batch *filling, *own_spares;
	bool read_ok;
	struct error read_error;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct batch *first_queued, *last_queued, *spares;
	size_t queued;
	bool sink_is_idle, sink_has_failed, reading_has_ended;
};

static void add_spares(struct batch **list, struct batch *spares)
{
	while (spares) {
		struct batch *batch = spares;
		spares = batch->next;
		batch->next = *list;
		*list = batch;
	}
}

static bool enqueue(struct pipeline *pipeline, struct batch *batch, bool until_idle)
{
	pthread_mutex_lock(&pipeline->lock);
	if (batch) {
		*(pipeline->queued++ ? &pipeline->last_queued->next : &pipeline->first_queued) =
			batch;
		pipeline->last_queued = batch;
		pthread_cond_broadcast(&pipeline->changed);
	}
	while (!pipeline->sink_has_failed &&
	       (until_idle ? pipeline->queued || !pipeline->sink_is_idle
			   : pipeline->queued >= MOST_QUEUED))
		pthread_cond_wait(&pipeline->changed, &pipeline->lock);
	add_spares(&pipeline->own_spares, pipeline->spares);
	pipeline->spares = NULL;
	bool ok = !pipeline->sink_has_failed;
	pthread_mutex_unlock(&pipeline->lock);
	return ok;
}

static bool hand_over(struct pipeline *pipeline, bool until_idle)
{
	struct batch *batch = pipeline->filling, *spares = NULL;
	pipeline->filling = NULL;
	uint64_t done, total;
	reader_position(pipeline->reader, &done, &total);
	notify_progress(pipeline->notifier, "reading", done, total);
	if (pipeline->threaded)
		return enqueue(pipeline, batch, until_idle);
	bool ok = !batch || pipeline->sink.take(pipeline->sink.context, batch, &spares,
						&pipeline->read_error);
	add_spares(&pipeline->own_spares, spares);
	return ok;
}

static void before_change(void *context)
{
	struct pipeline *pipeline = context;
	pipeline->read_ok = pipeline->read_ok && hand_over(pipeline, true);
	pipeline->sink.stand_aside(pipeline->sink.context);
}

/* In a directory, only the reader knows which file a bad record is in, and only until it moves on.
 */
static enum reader_step read_record(struct reader *reader, const struct recording *recording,
				    struct raw_record *raw, struct error *err)
{
	enum reader_step step = reader_next(reader, raw, err);
	struct record record;
	if (step != READER_RECORD || recording->layout != LAYOUT_DIRECTORY ||
	    record_decode(raw, recording->big_endian, &record, err))
		return step;
	reader_blame(reader, err);
	return READER_FAILED;
}

static bool read_records(struct pipeline *pipeline)
{
	const struct recording *recording = reader_recording(pipeline->reader);
	struct raw_record raw;
	struct error err;
	enum reader_step step;
	while ((step = read_record(pipeline->reader, recording, &raw, &err)) == READER_RECORD &&
	       pipeline->read_ok) {
		if (UNLIKELY(!batch_has_room(pipeline->filling, &raw))) {
			if (!hand_over(pipeline, false))
				return false;
			if (!(pipeline->filling = batch_for(&raw, &pipeline->own_spares)))
				return FAIL_MEMORY(&pipeline->read_error);
		}
		batch_add(pipeline->filling, &raw);
	}
	if (!pipeline->read_ok || !hand_over(pipeline, false))
		return false;
	if (step == READER_FAILED)
		pipeline->read_error = err;
	return step == READER_END;
}

static void *read_in_thread(void *context)
{
	struct pipeline *pipeline = context;
	pipeline->read_ok = read_records(pipeline);
	pthread_mutex_lock(&pipeline->lock);
	pipeline->reading_has_ended = true;
	pthread_cond_broadcast(&pipeline->changed);
	pthread_mutex_unlock(&pipeline->lock);
	return NULL;
}

static struct batch *dequeue(struct pipeline *pipeline, struct batch *spares, bool has_failed)
{
	pthread_mutex_lock(&pipeline->lock);
	add_spares(&pipeline->spares, spares);
	pipeline->sink_has_failed = has_failed;
	pipeline->sink_is_idle = true;
	/* Waking the reader for half a queue at a time saves most of the wake-ups. */
	if (has_failed || !pipeline->queued || pipeline->queued == MOST_QUEUED / 2)
		pthread_cond_broadcast(&pipeline->changed);
	while (!has_failed && !pipeline->queued && !pipeline->reading_has_ended)
		pthread_cond_wait(&pipeline->changed, &pipeline->lock);

	struct batch *batch = has_failed ? NULL : pipeline->first_queued;
	if (batch) {
		pipeline->first_queued = batch->next;
		pipeline->queued--;
		pipeline->sink_is_idle = false;
		batch->next = NULL;
	}
	pthread_mutex_unlock(&pipeline->lock);
	return batch;
}

static bool thread_pays(const struct reader *reader)
{
	/* A thread that waits for a stream could not be stopped when the sink fails. */
	uint64_t done, total;
	reader_position(reader, &done, &total);
	return reader_recording(reader)->layout != LAYOUT_PIPE && total >= SMALLEST_FOR_THREAD;
}

bool read_ahead(struct reader *reader, bool may_use_thread, struct batch_sink sink,
		const struct notifier *notifier, struct error *err)
{
	struct pipeline pipeline = { .reader = reader,
				     .sink = sink,
				     .notifier = notifier,
				     .threaded = may_use_thread && thread_pays(reader),
				     .read_ok = true,
				     .lock = PTHREAD_MUTEX_INITIALIZER,
				     .changed = PTHREAD_COND_INITIALIZER };
	reader_before_change(reader, before_change, &pipeline);
	pthread_t thread;
	bool ok = true;
	if (pipeline.threaded && parallel_start(&thread, read_in_thread, &pipeline)) {
		for (struct batch *batch, *spares = NULL;
		     (batch = dequeue(&pipeline, spares, !ok));) {
			spares = NULL;
			ok = sink.take(sink.context, batch, &spares, err);
		}
		pthread_join(thread, NULL);
	} else {
		pipeline.threaded = false;
		pipeline.read_ok = read_records(&pipeline);
	}
	reader_before_change(reader, NULL, NULL);
	if (ok && !pipeline.read_ok)
		*err = pipeline.read_error;

	batch_free(pipeline.filling);
	batch_free(pipeline.own_spares);
	batch_free(pipeline.first_queued);
	batch_free(pipeline.spares);
	pthread_cond_destroy(&pipeline.changed);
	pthread_mutex_destroy(&pipeline.lock);
	return ok && pipeline.read_ok;
}
