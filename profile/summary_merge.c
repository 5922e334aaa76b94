#include "profile/summary_builder.h"

#include <stdlib.h>

typedef struct number_list translation;

struct merge {
	struct summary_builder *builder;
	const struct summary *other;
	/* For each item of `other`, its index in the merged summary. */
	translation events, threads, modules, locations, callers;
	translation list;
	struct buffer key;
	struct error *err;
};

static bool translate(struct merge *merge, translation *table, uint32_t merged)
{
	return merged != NO_INDEX && (ARRAY_PUSH(table, merged) || FAIL_MEMORY(merge->err));
}

static uint32_t translated(const translation *table, uint32_t index)
{
	return index < table->count ? table->items[index] : NO_INDEX;
}

static bool add_frame(struct summary *summary, struct source_frame frame)
{
	frame.function = intern_keep(&summary->text, frame.function);
	return frame.function &&
	       (!frame.file || (frame.file = intern_keep(&summary->text, frame.file))) &&
	       ARRAY_PUSH(&summary->frames, frame);
}

/* JIT code and kernels can have other names at the same offset, so the names are in the key. */
static bool merge_location(struct merge *merge, struct summary_location location)
{
	struct summary *summary = merge->builder->summary;
	size_t first_frame = summary->frames.count;
	location.module = translated(&merge->modules, location.module);

	struct buffer *key = &merge->key;
	key->size = 0;
	buffer_append_uint(key, pair_key(location.module, location.kind * 2 + location.is_caller),
			   8);
	buffer_append_uint(key, location.offset, 8);
	buffer_append_uint(key, location.function_address, 8);
	for (uint32_t i = 0; i < location.frame_count; i++) {
		if (!add_frame(summary, merge->other->frames.items[location.first_frame + i]))
			return FAIL_MEMORY(merge->err);
		const struct source_frame *frame = &summary->frames.items[first_frame + i];
		uint64_t fields[] = { (uintptr_t)frame->function, (uintptr_t)frame->file,
				      frame->line };
		buffer_append(key, fields, sizeof fields);
	}

	uint32_t number = key->failed
				  ? NO_INDEX
				  : intern_add(&merge->builder->locations, key->data, key->size);
	location.first_frame = (uint32_t)first_frame;
	if (number < summary->locations.count)
		summary->frames.count = first_frame;
	else if (number == NO_INDEX || !ARRAY_PUSH(&summary->locations, location))
		return FAIL_MEMORY(merge->err);
	return translate(merge, &merge->locations, number);
}

static bool merge_callers(struct merge *merge, struct location_list callers)
{
	if (!ARRAY_RESERVE(&merge->list, MAX(callers.count, 1)))
		return FAIL_MEMORY(merge->err);
	for (size_t i = 0; i < callers.count; i++)
		merge->list.items[i] = translated(&merge->locations, callers.items[i]);
	callers.items = merge->list.items;
	return translate(merge, &merge->callers,
			 stack_table_add_callers(&merge->builder->stacks, callers, merge->err));
}

static bool merge_tables(struct merge *merge)
{
	struct summary_builder *builder = merge->builder;
	const struct summary *other = merge->other;
	struct error *err = merge->err;
	bool ok = true;
	for (size_t i = 0; ok && i < other->events.count; i++)
		ok = translate(merge, &merge->events,
			       summary_add_event(builder, other->events.items[i], err));
	for (size_t i = 0; ok && i < other->threads.count; i++)
		ok = translate(merge, &merge->threads,
			       summary_add_thread(builder, other->threads.items[i], err));
	for (size_t i = 0; ok && i < other->modules.count; i++)
		ok = translate(merge, &merge->modules,
			       summary_add_module(builder, other->modules.items[i], err));
	for (size_t i = 0; ok && i < other->locations.count; i++)
		ok = merge_location(merge, other->locations.items[i]);
	for (size_t i = 0; ok && i < other->callers.count; i++)
		ok = merge_callers(merge, other->callers.items[i]);
	return ok;
}

static bool merge_rows(struct merge *merge)
{
	struct summary *summary = merge->builder->summary;
	const struct summary *other = merge->other;
	if (!summary->slice_ns)
		summary->slice_ns = other->slice_ns;
	unsigned doublings = 0;
	for (; summary->slice_ns < other->slice_ns; doublings++)
		summary->slice_ns *= 2;
	if (!row_table_widen(&merge->builder->rows, doublings, merge->err))
		return false;

	struct summary_row rows[MOST_IN_GROUP];
	for (size_t i = 0, count = 0; i < other->rows.count; i++) {
		struct summary_row *row = &rows[count++];
		*row = other->rows.items[i];
		row->event = translated(&merge->events, row->event) % SUMMARY_MOST_EVENTS;
		row->thread = translated(&merge->threads, row->thread);
		row->callers = translated(&merge->callers, row->callers);
		row->leaf = translated(&merge->locations, row->leaf);
		if (row->slice)
			row->slice = (uint8_t)(row->slice * other->slice_ns / summary->slice_ns);
		if (count < MOST_IN_GROUP && i + 1 < other->rows.count)
			continue;
		if (!row_table_add(&merge->builder->rows, rows, NULL, count, merge->err))
			return false;
		count = 0;
	}
	return true;
}

bool summary_merge(struct summary_builder *builder, const struct summary *other,
		   struct renumbering *numbers, struct error *err)
{
	struct merge merge = { .builder = builder, .other = other, .err = err };
	bool ok = merge_tables(&merge) && merge_rows(&merge);

	struct summary *summary = builder->summary;
	for (size_t i = 0; ok && i < other->losses.count; i++)
		ok = ARRAY_PUSH(&summary->losses, other->losses.items[i]) || FAIL_MEMORY(err);
	summary->duration_ns = MAX(summary->duration_ns, other->duration_ns);
	summary->lost_samples = add_saturating(summary->lost_samples, other->lost_samples);
	if (other->start_wall_ns &&
	    (!summary->start_wall_ns || other->start_wall_ns < summary->start_wall_ns))
		summary->start_wall_ns = other->start_wall_ns;

	free(merge.events.items);
	free(merge.threads.items);
	free(merge.modules.items);
	struct renumbering made = { merge.locations, merge.callers };
	renumbering_free(numbers ? numbers : &made);
	if (numbers)
		*numbers = made;
	free(merge.list.items);
	buffer_free(&merge.key);
	return ok;
}
