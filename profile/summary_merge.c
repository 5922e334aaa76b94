#include "profile/summary_index.h"

#include "base/buffer.h"
#include "profile/event_match.h"

#include <stdlib.h>

typedef ARRAY(uint32_t) translation;

struct merge {
	struct summary_index *index;
	const struct summary *other;
	/* For each item of `other`, its index in the merged summary. */
	translation events, threads, modules, locations, stacks;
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

/* JIT code and kernels can have other names at the same offset, so the names are in the key. */
static bool merge_location(struct merge *merge, struct summary_location location)
{
	struct summary *summary = merge->index->summary;
	size_t first_frame = summary->frames.count;
	location.module = translated(&merge->modules, location.module);

	struct buffer *key = &merge->key;
	key->size = 0;
	buffer_append_uint(key, pair_key(location.module, location.kind * 2 + location.is_caller),
			   8);
	buffer_append_uint(key, location.offset, 8);
	for (uint32_t i = 0; i < location.frame_count; i++) {
		if (!summary_add_frame(summary,
				       merge->other->frames.items[location.first_frame + i],
				       merge->err))
			return false;
		const struct source_frame *frame = &summary->frames.items[first_frame + i];
		uint64_t fields[] = { (uintptr_t)frame->function, (uintptr_t)frame->file,
				      frame->line };
		buffer_append(key, fields, sizeof fields);
	}

	uint32_t number =
		key->failed ? NO_INDEX : intern_add(&merge->index->locations, key->data, key->size);
	location.first_frame = (uint32_t)first_frame;
	if (number < summary->locations.count)
		summary->frames.count = first_frame;
	else if (number == NO_INDEX || !ARRAY_PUSH(&summary->locations, location))
		return FAIL_MEMORY(merge->err);
	return translate(merge, &merge->locations, number);
}

static bool merge_tables(struct merge *merge)
{
	struct summary_index *index = merge->index;
	const struct summary *other = merge->other;
	struct error *err = merge->err;
	bool ok = true;
	for (size_t i = 0; ok && i < other->events.count; i++) {
		const struct summary_event *event = &other->events.items[i];
		ok = translate(
			merge, &merge->events,
			summary_add_event(index, event->name, event->counts_nanoseconds, err));
	}
	for (size_t i = 0; ok && i < other->threads.count; i++)
		ok = translate(merge, &merge->threads,
			       summary_add_thread(index, other->threads.items[i], err));
	for (size_t i = 0; ok && i < other->modules.count; i++)
		ok = translate(merge, &merge->modules,
			       summary_add_module(index, other->modules.items[i], err));
	for (size_t i = 0; ok && i < other->locations.count; i++)
		ok = merge_location(merge, other->locations.items[i]);
	for (size_t i = 0; ok && i < other->stacks.count; i++) {
		struct stack_node node = other->stacks.items[i];
		ok = translate(merge, &merge->stacks,
			       summary_add_stack(index, translated(&merge->stacks, node.parent),
						 translated(&merge->locations, node.location),
						 err));
	}
	return ok;
}

static bool merge_rows(struct merge *merge)
{
	struct summary *summary = merge->index->summary;
	const struct summary *other = merge->other;
	if (!summary->slice_ns)
		summary->slice_ns = other->slice_ns;
	if (!summary_widen_slices(merge->index, other->slice_ns, merge->err))
		return false;
	for (size_t i = 0; i < other->rows.count; i++) {
		struct summary_row row = other->rows.items[i];
		row.event = translated(&merge->events, row.event);
		row.thread = translated(&merge->threads, row.thread);
		row.stack = translated(&merge->stacks, row.stack);
		row.slice =
			row.slice ? (uint32_t)(row.slice * other->slice_ns / summary->slice_ns) : 0;
		struct row_addition addition = { row, summary->stacks.items[row.stack] };
		if (!summary_queue_row(merge->index, &addition, merge->err))
			return false;
	}
	return summary_flush_rows(merge->index, merge->err);
}

uint32_t summary_find_event(const struct summary *summary, const char *name)
{
	for (uint32_t i = 0; i < summary->events.count; i++)
		if (!strcmp(summary->events.items[i].name, name))
			return i;
	return NO_INDEX;
}

bool summary_align_events(struct summary *summary, const struct summary *model, struct error *err)
{
	for (size_t i = 0; i < summary->events.count; i++) {
		const char **name = &summary->events.items[i].name;
		if (summary_find_event(model, *name) != NO_INDEX)
			continue;
		for (size_t j = 0; j < model->events.count; j++) {
			const char *wanted = model->events.items[j].name;
			if (!event_names_agree(*name, wanted) ||
			    summary_find_event(summary, wanted) != NO_INDEX)
				continue;
			if (!(*name = intern_keep(&summary->text, wanted)))
				return FAIL_MEMORY(err);
			break;
		}
	}
	return true;
}

bool summary_merge(struct summary_index *index, const struct summary *other, struct error *err)
{
	struct merge merge = { .index = index, .other = other, .err = err };
	bool ok = merge_tables(&merge) && merge_rows(&merge);

	struct summary *summary = index->summary;
	summary->duration_ns = MAX(summary->duration_ns, other->duration_ns);
	summary->lost_samples = add_saturating(summary->lost_samples, other->lost_samples);
	if (other->start_wall_ns &&
	    (!summary->start_wall_ns || other->start_wall_ns < summary->start_wall_ns))
		summary->start_wall_ns = other->start_wall_ns;

	free(merge.events.items);
	free(merge.threads.items);
	free(merge.modules.items);
	free(merge.locations.items);
	free(merge.stacks.items);
	buffer_free(&merge.key);
	return ok;
}
