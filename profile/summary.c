#include "profile/summary.h"

#include "profile/summary_index.h"

#include <stdlib.h>

void summary_free(struct summary *summary)
{
	free(summary->events.items);
	free(summary->threads.items);
	free(summary->modules.items);
	free(summary->frames.items);
	free(summary->locations.items);
	free(summary->stacks.items);
	free(summary->rows.items);
	intern_free(&summary->text);
	*summary = (struct summary){ 0 };
}

static void free_row_maps(struct summary_index *index)
{
	while (index->rows.count)
		map_free(&index->rows.items[--index->rows.count]);
	map_free(&index->contexts);
}

void summary_index_forget_rows(struct summary_index *index)
{
	free_row_maps(index);
	children_free(&index->stacks);
}

void summary_index_free(struct summary_index *index)
{
	intern_free(&index->events);
	intern_free(&index->threads);
	intern_free(&index->modules);
	intern_free(&index->locations);
	summary_index_forget_rows(index);
	free(index->rows.items);
}

static uint32_t no_memory(struct error *err)
{
	error_set_no_memory(err);
	return NO_INDEX;
}

static bool is_below_limit(size_t count, struct error *err)
{
	if (count < SUMMARY_MOST_ITEMS)
		return true;
	error_set(err, STATUS_UNSUPPORTED, NO_OFFSET, "more than %d distinct stacks, the limit",
		  SUMMARY_MOST_ITEMS);
	error_hint(err, "convert a part at a time, with --time or --pids");
	return false;
}

uint32_t summary_add_event(struct summary_index *index, const char *name, bool counts_nanoseconds,
			   struct error *err)
{
	struct summary *summary = index->summary;
	struct summary_event event = { intern_keep(&summary->text, name), counts_nanoseconds };
	uint32_t number = event.name ? intern_add_text(&index->events, name) : NO_INDEX;
	if (number == NO_INDEX ||
	    (number == summary->events.count && !ARRAY_PUSH(&summary->events, event)))
		return no_memory(err);
	return number;
}

uint32_t summary_add_thread(struct summary_index *index, struct summary_thread thread,
			    struct error *err)
{
	struct summary *summary = index->summary;
	thread.comm = intern_keep(&summary->text, thread.comm);
	uint64_t key[] = { (uintptr_t)thread.comm, pair_key(thread.pid, thread.tid) };
	uint32_t number = thread.comm ? intern_add(&index->threads, key, sizeof key) : NO_INDEX;
	if (number == NO_INDEX ||
	    (number == summary->threads.count && !ARRAY_PUSH(&summary->threads, thread)))
		return no_memory(err);
	return number;
}

uint32_t summary_add_module(struct summary_index *index, struct summary_module module,
			    struct error *err)
{
	struct summary *summary = index->summary;
	module.path = intern_keep(&summary->text, module.path);
	module.name = intern_keep(&summary->text, module.name);
	uint64_t key[5] = { (uintptr_t)module.path, (uintptr_t)module.name };
	memcpy(&key[2], module.build_id.bytes, module.build_id.size);
	uint32_t number = module.path && module.name ? intern_add(&index->modules, key, sizeof key)
						     : NO_INDEX;
	if (number == NO_INDEX ||
	    (number == summary->modules.count && !ARRAY_PUSH(&summary->modules, module)))
		return no_memory(err);
	return number;
}

bool summary_add_frame(struct summary *summary, struct source_frame frame, struct error *err)
{
	frame.function = intern_keep(&summary->text, frame.function);
	if (!frame.function ||
	    (frame.file && !(frame.file = intern_keep(&summary->text, frame.file))))
		return FAIL_MEMORY(err);
	return ARRAY_PUSH(&summary->frames, frame) || FAIL_MEMORY(err);
}

static uint32_t append_stack(struct summary *summary, struct stack_node node, struct error *err)
{
	if (!is_below_limit(summary->stacks.count, err))
		return NO_INDEX;
	return ARRAY_PUSH(&summary->stacks, node) ? (uint32_t)summary->stacks.count - 1
						  : no_memory(err);
}

static uint64_t node_key(struct stack_node node)
{
	return pair_key(node.parent, node.location);
}

uint32_t summary_add_stack(struct summary_index *index, uint32_t parent, uint32_t location,
			   struct error *err)
{
	struct stack_node node = { parent, location };
	uint32_t stack = children_find(&index->stacks, parent, location);
	if (stack == NO_INDEX && (stack = append_stack(index->summary, node, err)) != NO_INDEX &&
	    !children_add(&index->stacks, parent, location, stack))
		return no_memory(err);
	return stack;
}

static inline uint32_t find_context(struct summary_index *index, const struct summary_row *row,
				    struct error *err)
{
	uint64_t key = pair_key(row->thread, row->event * SUMMARY_MOST_SLICES + row->slice);
	uint32_t context = map_get(&index->contexts, key);
	if (LIKELY(context != NO_INDEX))
		return context;
	context = (uint32_t)index->rows.count;
	bool added = ARRAY_PUSH(&index->rows, (struct map){ 0 }) &&
		     map_put(&index->contexts, key, context);
	return added ? context : no_memory(err);
}

/* A new row has no counts yet. */
static inline uint32_t find_row(struct summary_index *index, uint32_t context,
				const struct row_addition *addition, struct error *err)
{
	struct summary *summary = index->summary;
	struct map *by_leaf = &index->rows.items[context];
	uint32_t found = map_get(by_leaf, node_key(addition->leaf));
	if (found != NO_INDEX)
		return found;

	struct summary_row row = addition->row;
	row.samples = row.weight = 0;
	found = (uint32_t)summary->rows.count;
	if (!is_below_limit(found, err) ||
	    (row.stack == NO_INDEX &&
	     (row.stack = append_stack(summary, addition->leaf, err)) == NO_INDEX))
		return NO_INDEX;
	bool added = ARRAY_PUSH(&summary->rows, row) &&
		     map_put(by_leaf, node_key(addition->leaf), found);
	return added ? found : no_memory(err);
}

static void add_counts(struct summary_row *row, const struct row_addition *addition)
{
	row->samples += addition->row.samples;
	row->weight += addition->row.weight;
}

static uint32_t add_to_row(struct summary_index *index, const struct row_addition *addition,
			   struct error *err)
{
	uint32_t context = find_context(index, &addition->row, err);
	uint32_t row = context == NO_INDEX ? NO_INDEX : find_row(index, context, addition, err);
	if (row == NO_INDEX)
		return NO_INDEX;
	add_counts(&index->summary->rows.items[row], addition);
	return index->summary->rows.items[row].stack;
}

/* While an event's total fits, so does every sum of its rows. */
static bool add_to_event(struct summary *summary, const struct summary_row *row, struct error *err)
{
	struct summary_event *event = &summary->events.items[row->event];
	event->samples += row->samples;
	return !__builtin_add_overflow(event->weight, row->weight, &event->weight) ||
	       FAIL(err, STATUS_UNSUPPORTED, "the periods of %s add up to more than 64 bits",
		    event->name);
}

uint32_t summary_add_row(struct summary_index *index, const struct row_addition *addition,
			 struct error *err)
{
	return add_to_event(index->summary, &addition->row, err) ? add_to_row(index, addition, err)
								 : NO_INDEX;
}

bool summary_queue_row(struct summary_index *index, const struct row_addition *addition,
		       struct error *err)
{
	index->queue[index->queued++] = *addition;
	return add_to_event(index->summary, &addition->row, err) &&
	       (index->queued < SUMMARY_QUEUED_ROWS || summary_flush_rows(index, err));
}

bool summary_flush_rows(struct summary_index *index, struct error *err)
{
	size_t count = index->queued;
	index->queued = 0;
	uint32_t contexts[SUMMARY_QUEUED_ROWS], rows[SUMMARY_QUEUED_ROWS];
	for (size_t i = 0; i < count; i++) {
		if ((contexts[i] = find_context(index, &index->queue[i].row, err)) == NO_INDEX)
			return false;
		map_prefetch(&index->rows.items[contexts[i]], node_key(index->queue[i].leaf));
	}
	for (size_t i = 0; i < count; i++) {
		if ((rows[i] = find_row(index, contexts[i], &index->queue[i], err)) == NO_INDEX)
			return false;
		__builtin_prefetch(&index->summary->rows.items[rows[i]].samples);
	}
	for (size_t i = 0; i < count; i++)
		add_counts(&index->summary->rows.items[rows[i]], &index->queue[i]);
	return true;
}

bool summary_widen_slices(struct summary_index *index, uint64_t slice_ns, struct error *err)
{
	struct summary *summary = index->summary;
	if (summary->slice_ns >= slice_ns)
		return true;
	if (!summary_flush_rows(index, err))
		return false;
	unsigned doublings = 0;
	for (; summary->slice_ns < slice_ns; doublings++)
		summary->slice_ns *= 2;

	/* Rows only ever join, so they can be added again in place. */
	size_t count = summary->rows.count;
	summary->rows.count = 0;
	free_row_maps(index);
	for (size_t i = 0; i < count; i++) {
		struct summary_row row = summary->rows.items[i];
		row.slice = (uint32_t)((uint64_t)row.slice >> doublings);
		struct row_addition addition = { row, summary->stacks.items[row.stack] };
		if (add_to_row(index, &addition, err) == NO_INDEX)
			return false;
	}
	return true;
}

bool summary_select_events(struct summary *summary, const uint32_t *events, size_t count,
			   struct error *err)
{
	uint32_t *new_index_plus_one = calloc(summary->events.count + 1, sizeof(uint32_t));
	struct summary_event *selected = calloc(count + 1, sizeof *selected);
	if (!new_index_plus_one || !selected) {
		free(new_index_plus_one);
		free(selected);
		return FAIL_MEMORY(err);
	}
	for (size_t i = 0; i < count; i++) {
		selected[i] = summary->events.items[events[i]];
		new_index_plus_one[events[i]] = (uint32_t)i + 1;
	}
	free(summary->events.items);
	summary->events.items = selected;
	summary->events.count = summary->events.capacity = count;

	size_t kept = 0;
	for (size_t i = 0; i < summary->rows.count; i++) {
		struct summary_row row = summary->rows.items[i];
		row.event = new_index_plus_one[row.event] - 1;
		if (row.event != NO_INDEX)
			summary->rows.items[kept++] = row;
	}
	summary->rows.count = kept;
	free(new_index_plus_one);
	return true;
}
