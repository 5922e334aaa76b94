/*
 * summary_shape: rewrites summaries as a shaper decides, so that every view of them agrees.
 *
 * A stack that loses all of its frames becomes one location of the kind LOCATION_THREAD.
 */
#pragma once

#include "profile/shaper.h"
#include "profile/summary.h"

/* Told what becomes of each row that is kept. False when memory runs out. */
struct row_watcher {
	bool (*see)(void *context, const struct summary_row *before,
		    const struct summary_row *after);
	void *context;
};

/*
 * Summaries that are compared are shaped together: a frame that has the least share in one of them
 * stays in all. Locations get new numbers. `watcher` may be NULL.
 */
MUST_CHECK bool summaries_shape(struct summary *const *summaries, size_t count,
				const struct shape_options *options,
				const struct row_watcher *watcher, const struct notifier *notifier,
				struct error *err);

/*
 * Only what the least share needs, for a view that shapes its samples one by one. `common` starts
 * zeroed; free it also after a failure.
 */
MUST_CHECK bool summaries_find_common(struct summary *const *summaries, size_t count,
				      const struct shape_options *options,
				      struct common_frames *common, struct error *err);
