/* read_ahead: reads a recording into batches, on a thread of its own where that pays. */
#pragma once

#include "order/batch.h"
#include "reader/reader.h"

struct batch_sink {
	/*
	 * Runs on the caller's thread, and never while the reader changes its recording. Takes over
	 * `batch`, and may give a list of used ones back.
	 */
	bool (*take)(void *context, struct batch *batch, struct batch **spares, struct error *err);
	/* Before the reader changes its recording, on either thread, while take() does not run. */
	void (*stand_aside)(void *context);
	void *context;
};

/* Reads to the end, and reports progress. The batches are the same with or without the thread. */
MUST_CHECK bool read_ahead(struct reader *reader, bool may_use_thread, struct batch_sink sink,
			   const struct notifier *notifier, struct error *err);
