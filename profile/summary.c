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

void summary_index_free(struct summary_index *index)
{
	intern_free(&index->events);
	intern_free(&index->threads);
	intern_free(&index->modules);
	intern_free(&index->locations);
	map_free(&index->stacks);
	map_free(&index->contexts);
	map_free(&index->rows);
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

uint32_t summary_add_stack(struct summary_index *index, uint32_t parent, uint32_t location,
			   struct error *err)
{
	uint64_t key = pair_key(parent, location);
	uint32_t stack = map_get(&index->stacks, key);
	if (stack != NO_INDEX)
		return stack;
	stack = (uint32_t)index->summary->stacks.count;
	if (!is_below_limit(stack, err))
		return NO_INDEX;
	if (!ARRAY_PUSH(&index->summary->stacks, (struct stack_node){ parent, location }) ||
	    !map_put(&index->stacks, key, stack))
		return no_memory(err);
	return stack;
}

static uint32_t find_context(struct summary_index *index, const struct summary_row *row)
{
	uint64_t key = pair_key(row->thread, row->event * SUMMARY_MOST_SLICES + row->slice);
	if (index->contexts.count && key == index->last_context_key)
		return index->last_context;
	uint32_t context = map_get(&index->contexts, key);
	if (context == NO_INDEX) {
		context = (uint32_t)index->contexts.count;
		if (!map_put(&index->contexts, key, context))
			return NO_INDEX;
	}
	index->last_context_key = key;
	return index->last_context = context;
}

static bool add_to_row(struct summary_index *index, const struct summary_row *row,
		       struct error *err)
{
	struct summary *summary = index->summary;
	uint32_t context = find_context(index, row);
	if (context == NO_INDEX)
		return FAIL_MEMORY(err);
	uint64_t key = pair_key(context, row->stack);
	uint32_t found = map_get(&index->rows, key);
	if (found != NO_INDEX) {
		summary->rows.items[found].samples += row->samples;
		summary->rows.items[found].weight += row->weight;
		return true;
	}
	if (!is_below_limit(summary->rows.count, err))
		return false;
	return (map_put(&index->rows, key, (uint32_t)summary->rows.count) &&
		ARRAY_PUSH(&summary->rows, *row)) ||
	       FAIL_MEMORY(err);
}

bool summary_add_row(struct summary_index *index, const struct summary_row *row, struct error *err)
{
	/* While an event's total fits, so does every sum of its rows. */
	struct summary_event *event = &index->summary->events.items[row->event];
	if (__builtin_add_overflow(event->weight, row->weight, &event->weight))
		return FAIL(err, STATUS_UNSUPPORTED,
			    "the periods of %s add up to more than 64 bits", event->name);
	event->samples += row->samples;
	return add_to_row(index, row, err);
}

bool summary_widen_slices(struct summary_index *index, uint64_t slice_ns, struct error *err)
{
	struct summary *summary = index->summary;
	unsigned doublings = 0;
	for (; summary->slice_ns < slice_ns; doublings++)
		summary->slice_ns *= 2;
	if (!doublings)
		return true;

	/* Rows only ever join, so they can be added again in place. */
	size_t count = summary->rows.count;
	summary->rows.count = 0;
	map_free(&index->contexts);
	map_free(&index->rows);
	for (size_t i = 0; i < count; i++) {
		struct summary_row row = summary->rows.items[i];
		row.slice = (uint32_t)((uint64_t)row.slice >> doublings);
		if (!add_to_row(index, &row, err))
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
