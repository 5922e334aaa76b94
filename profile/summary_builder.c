#include "profile/summary_builder.h"

#include <stdlib.h>

void summary_builder_free(struct summary_builder *builder)
{
	intern_free(&builder->events);
	intern_free(&builder->threads);
	intern_free(&builder->modules);
	intern_free(&builder->locations);
	stack_table_free(&builder->stacks);
	row_table_free(&builder->rows);
}

static uint32_t no_memory(struct error *err)
{
	error_set_no_memory(err);
	return NO_INDEX;
}

/* While an event's total fits, so does every sum of its rows. */
uint32_t summary_add_event(struct summary_builder *builder, struct summary_event event,
			   struct error *err)
{
	struct summary *summary = builder->summary;
	struct summary_event empty = { intern_keep(&summary->text, event.name),
				       event.counts_nanoseconds, .holds_waits = event.holds_waits };
	uint32_t number = empty.name ? intern_add_text(&builder->events, empty.name) : NO_INDEX;
	if (number == NO_INDEX ||
	    (number == summary->events.count && !ARRAY_PUSH(&summary->events, empty)))
		return no_memory(err);
	struct summary_event *total = &summary->events.items[number];
	total->samples += event.samples;
	total->has_unmarked_waits |= event.has_unmarked_waits;
	if (number == SUMMARY_MOST_EVENTS)
		error_set_too_many(err, SUMMARY_MOST_EVENTS, "events");
	else if (__builtin_add_overflow(total->weight, event.weight, &total->weight))
		error_set_weight_overflow(err, total->name);
	else
		return number;
	return NO_INDEX;
}

void error_set_weight_overflow(struct error *err, const char *event)
{
	error_set(err, STATUS_UNSUPPORTED, NO_OFFSET,
		  "the periods of %s add up to more than 64 bits", event);
}

uint32_t summary_add_thread(struct summary_builder *builder, struct summary_thread thread,
			    struct error *err)
{
	struct summary *summary = builder->summary;
	thread.comm = intern_keep(&summary->text, thread.comm);
	uint64_t key[] = { (uintptr_t)thread.comm, pair_key(thread.pid, thread.tid) };
	uint32_t number = thread.comm ? intern_add(&builder->threads, key, sizeof key) : NO_INDEX;
	if (number == NO_INDEX ||
	    (number == summary->threads.count && !ARRAY_PUSH(&summary->threads, thread)))
		return no_memory(err);
	return number;
}

uint32_t summary_add_module(struct summary_builder *builder, struct summary_module module,
			    struct error *err)
{
	struct summary *summary = builder->summary;
	module.path = intern_keep(&summary->text, module.path);
	module.name = intern_keep(&summary->text, module.name);
	uint64_t key[5] = { (uintptr_t)module.path, (uintptr_t)module.name };
	memcpy(&key[2], module.build_id.bytes, module.build_id.size);
	uint32_t number = module.path && module.name
				  ? intern_add(&builder->modules, key, sizeof key)
				  : NO_INDEX;
	if (number == NO_INDEX ||
	    (number == summary->modules.count && !ARRAY_PUSH(&summary->modules, module)))
		return no_memory(err);
	return number;
}

bool summary_take_callers(struct summary *summary, struct stack_table *stacks, struct error *err)
{
	size_t count = stacks->callers.entries.count;
	if (summary->callers.count + count > MOST_FRAMES_IN_STACKS) {
		error_set_too_many(err, MOST_FRAMES_IN_STACKS, "frames in distinct stacks");
		return false;
	}
	map_free(&stacks->callers.by_hash);
	if (!ARRAY_RESERVE(&summary->callers, summary->callers.count + count))
		return FAIL_MEMORY(err);
	for (uint32_t i = 0; i < count; i++)
		summary->callers.items[summary->callers.count++] = stack_table_callers(stacks, i);
	arena_absorb(&summary->memory, &stacks->callers.arena);
	intern_free(&stacks->callers);
	return true;
}

bool summary_builder_finish(struct summary_builder *builder, struct error *err)
{
	struct summary *summary = builder->summary;
	row_table_close(&builder->rows);
	summary->rows.items = builder->rows.rows.items;
	summary->rows.count = summary->rows.capacity = builder->rows.rows.count;
	memset(&builder->rows.rows, 0, sizeof builder->rows.rows);
	return summary_take_callers(summary, &builder->stacks, err);
}
