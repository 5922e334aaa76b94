#include "profile/timeline_shape.h"

#include "profile/summary_shape.h"

/* What a sample has in common with its row. */
struct stack_key {
	int32_t pid, tid;
	uint32_t callers, leaf;
};

struct new_stack {
	uint32_t callers, leaf;
};

/* Of the rows that are kept. */
struct changes {
	const struct summary *summary;
	struct intern keys;
	ARRAY(struct new_stack);
};

static bool note_change(void *context, const struct summary_row *before,
			const struct summary_row *after)
{
	struct changes *changes = context;
	const struct summary_thread *thread = &changes->summary->threads.items[before->thread];
	struct stack_key key = { thread->pid, thread->tid, before->callers, before->leaf };
	uint32_t number = intern_add(&changes->keys, &key, sizeof key);
	return number != NO_INDEX &&
	       (number < changes->count ||
		ARRAY_PUSH(changes, (struct new_stack){ after->callers, after->leaf }));
}

static void apply(const struct changes *changes, struct timeline_samples *samples)
{
	size_t kept = 0;
	for (size_t i = 0; i < samples->count; i++) {
		struct timeline_sample sample = samples->items[i];
		struct stack_key key = { sample.pid, sample.tid, sample.callers, sample.leaf };
		uint32_t number = intern_find(&changes->keys, &key, sizeof key);
		if (number >= changes->count)
			continue;
		sample.callers = changes->items[number].callers;
		sample.leaf = changes->items[number].leaf;
		samples->places.items[kept] = samples->places.items[i];
		samples->items[kept++] = sample;
	}
	samples->count = samples->places.count = kept;
}

bool timeline_shape(struct timeline_samples *samples, struct profile *profile,
		    const struct shape_options *options, const struct notifier *notifier,
		    struct error *err)
{
	if (!shape_is_set(options))
		return true;
	struct summary *summary = &profile->summary;
	struct changes changes = { summary };
	bool ok = summaries_shape(&summary, 1, options,
				  &(struct row_watcher){ note_change, &changes }, notifier, err);
	if (ok)
		apply(&changes, samples);
	intern_free(&changes.keys);
	free(changes.items);
	return ok;
}
