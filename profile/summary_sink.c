#include "profile/summary_sink.h"

#include "base/pointer_cache.h"
#include "base/scoped.h"
#include "profile/event_match.h"
#include "profile/naming.h"
#include "profile/summary_builder.h"

void drop_summary_sink(struct summary_sink *sink)
{
	for (size_t i = 0; i < COUNT_OF(sink->lanes); i++) {
		if (sink->lanes[i])
			summary_lane_free(sink->lanes[i]);
		free(sink->lanes[i]);
	}
}

static bool take(void *context, const struct sample_group *group, struct error *err)
{
	struct summary_sink *sink = context;
	struct summary_lane **lane = &sink->lanes[group->worker];
	return (*lane || (*lane = calloc(1, sizeof **lane)) || FAIL_MEMORY(err)) &&
	       summary_lane_add(*lane, sink->detail, group, err);
}

/* Events. */

static bool add_tallies(struct event_tallies *totals, const struct event_tallies *tallies)
{
	for (uint32_t i = 0; i < tallies->count; i++) {
		const struct event_tally *tally = &tallies->items[i];
		struct event_tally *total = event_tallies_at(totals, i);
		if (!total)
			return false;
		total->samples += tally->samples;
		total->without_chain += tally->without_chain;
		for (enum cut cut = 0; cut < CUT_KINDS; cut++)
			total->cuts[cut] += tally->cuts[cut];
		total->has_overflowed |=
			__builtin_add_overflow(total->weight, tally->weight, &total->weight) ||
			tally->has_overflowed;
	}
	return true;
}

static bool add_events(const struct summary_sink *sink, struct summary_builder *builder,
		       struct error *err)
{
	struct event_tallies *totals = &sink->profile->tallies;
	for (size_t i = 0; i < COUNT_OF(sink->lanes); i++)
		if (sink->lanes[i] && !add_tallies(totals, &sink->lanes[i]->tallies))
			return FAIL_MEMORY(err);

	SCOPED(buffer) struct buffer scratch = { 0 };
	const struct event_list *events = &sink->recording->events;
	for (size_t i = 0; i < totals->count; i++) {
		struct event_tally *total = &totals->items[i];
		total->in_summary = NO_INDEX;
		if (!total->samples)
			continue;
		struct summary_event event = { event_common_name(events, events->all.items[i],
								 &scratch),
					       event_counts_nanoseconds(events->all.items[i]),
					       total->samples, total->weight };
		if (scratch.failed)
			return FAIL_MEMORY(err);
		if (total->has_overflowed)
			error_set_weight_overflow(err, event.name);
		else
			total->in_summary = summary_add_event(builder, event, err);
		if (total->in_summary == NO_INDEX)
			return false;
	}
	return true;
}

/* The lanes side by side. */

/* All the lanes in the numbers of one stack table. Lists and rows may repeat. */
struct joined_lanes {
	struct stack_table *table; /* holds the locations */
	struct summary lists;	   /* holds the lists of callers, and the threads of all lanes */
	struct row_table rows;
};

static bool renumber_locations(struct stack_table *into, struct stack_table *table,
			       struct row_table *rows, struct error *err)
{
	uint32_t *numbers = array_new_table(table->locations.count + 1, sizeof *numbers);
	bool ok = numbers || FAIL_MEMORY(err);
	for (uint32_t i = 0; ok && i < table->locations.count; i++) {
		if (i + PREFETCH_DISTANCE < table->locations.count)
			stack_table_prefetch(into, &table->locations.items[i + PREFETCH_DISTANCE]);
		ok = (numbers[i] = stack_table_import(into, table, i, err)) != NO_INDEX;
	}
	for (uint32_t i = 0; ok && i < table->callers.entries.count; i++) {
		struct location_list list = stack_table_callers(table, i);
		uint32_t *items = (uint32_t *)list.items; /* the table's own memory */
		for (size_t j = 0; j < list.count; j++)
			items[j] = numbers[items[j]];
	}
	for (size_t i = 0; ok && i < rows->rows.count; i++)
		rows->rows.items[i].leaf = numbers[rows->rows.items[i].leaf];
	free(numbers);
	return ok;
}

static bool move_rows(struct row_table *into, struct row_table *rows, struct error *err)
{
	if (!into->rows.items) {
		*into = *rows;
		*rows = (struct row_table){ 0 };
		return true;
	}
	size_t count = into->rows.count + rows->rows.count;
	if (!ARRAY_RESERVE(&into->rows, count) ||
	    !ARRAY_RESERVE(&into->firsts, into->firsts.count + rows->firsts.count))
		return FAIL_MEMORY(err);
	for (size_t i = 0; i < rows->rows.count; i++)
		into->rows.items[into->rows.count++] = rows->rows.items[i];
	for (size_t i = 0; i < rows->firsts.count; i++)
		into->firsts.items[into->firsts.count++] = rows->firsts.items[i];
	row_table_free(rows);
	if (count > MOST_FRAMES_IN_STACKS)
		error_set_too_many(err, MOST_STACKS, "distinct stacks");
	return count <= MOST_FRAMES_IN_STACKS;
}

static bool join_lane(const struct summary_sink *sink, struct joined_lanes *joined,
		      struct summary_lane *lane, struct stack_table *table, unsigned doublings,
		      struct error *err)
{
	row_table_close(&lane->rows);
	if (table != joined->table && !renumber_locations(joined->table, table, &lane->rows, err))
		return false;
	for (size_t i = 0; i < lane->rows.rows.count; i++) {
		struct summary_row *row = &lane->rows.rows.items[i];
		row->thread += (uint32_t)joined->lists.threads.count;
		row->callers += (uint32_t)joined->lists.callers.count;
		row->event =
			sink->profile->tallies.items[row->event].in_summary % SUMMARY_MOST_EVENTS;
		row->slice = (uint8_t)((uint64_t)row->slice >> (doublings - lane->doublings));
	}
	for (uint32_t i = 0; i < lane->threads.entries.count; i++)
		if (!ARRAY_PUSH(&joined->lists.threads, summary_lane_thread(lane, i)))
			return FAIL_MEMORY(err);
	if (!summary_take_callers(&joined->lists, table, err))
		return false;
	if (table != joined->table)
		stack_table_free(table);
	return move_rows(&joined->rows, &lane->rows, err);
}

static bool join_lanes(const struct summary_sink *sink, struct stack_table *tables, unsigned jobs,
		       struct joined_lanes *joined, struct error *err)
{
	unsigned largest = 0, doublings = 0;
	for (unsigned i = 0; i < jobs; i++) {
		if (tables[i].caller_count > tables[largest].caller_count)
			largest = i;
		if (sink->lanes[i])
			doublings = MAX(doublings, sink->lanes[i]->doublings);
	}
	joined->table = &tables[largest];
	if (sink->detail.time)
		sink->profile->summary.slice_ns = (uint64_t)SHORTEST_SLICE_NS << doublings;
	for (unsigned n = 0; n < jobs; n++) {
		unsigned i = (largest + n) % jobs;
		if (sink->lanes[i] &&
		    !join_lane(sink, joined, sink->lanes[i], &tables[i], doublings, err))
			return false;
	}
	return true;
}

/* Rows as they are. */

static bool keep_rows(struct joined_lanes *joined, struct summary_builder *builder,
		      struct error *err)
{
	struct summary *summary = builder->summary, *lists = &joined->lists;
	uint32_t *threads = calloc(lists->threads.count + 1, sizeof *threads);
	bool ok = threads || FAIL_MEMORY(err);
	for (size_t i = 0; ok && i < lists->threads.count; i++)
		ok = (threads[i] = summary_add_thread(builder, lists->threads.items[i], err)) !=
		     NO_INDEX;
	for (size_t i = 0; ok && i < joined->rows.rows.count; i++)
		joined->rows.rows.items[i].thread = threads[joined->rows.rows.items[i].thread];
	free(threads);

	builder->rows = joined->rows;
	joined->rows = (struct row_table){ 0 };
	summary->callers = lists->callers;
	memset(&lists->callers, 0, sizeof lists->callers);
	arena_absorb(&summary->memory, &lists->memory);
	return ok;
}

/* Rows in the order of their first samples, with all that they use numbered in that order. */

struct reordering {
	const struct joined_lanes *joined;
	struct summary_builder *builder;
	uint32_t *locations, *callers, *threads; /* each new number plus one, once it has one */
	ARRAY(uint32_t) list;
	struct error *err;
};

static uint32_t reorder_location(struct reordering *reordering, uint32_t location)
{
	uint32_t *known = &reordering->locations[location];
	if (!*known)
		*known = 1 + stack_table_import(&reordering->builder->stacks,
						reordering->joined->table, location,
						reordering->err);
	return *known - 1;
}

static uint32_t reorder_callers(struct reordering *reordering, uint32_t callers)
{
	uint32_t *known = &reordering->callers[callers];
	if (*known)
		return *known - 1;
	struct location_list list = reordering->joined->lists.callers.items[callers];
	if (!ARRAY_RESERVE(&reordering->list, list.count + 1)) {
		error_set_no_memory(reordering->err);
		return NO_INDEX;
	}
	for (size_t i = 0; i < list.count; i++)
		if ((reordering->list.items[i] = reorder_location(reordering, list.items[i])) ==
		    NO_INDEX)
			return NO_INDEX;
	list.items = reordering->list.items;
	*known = 1 + stack_table_add_callers(&reordering->builder->stacks, list, reordering->err);
	return *known - 1;
}

static bool reorder_row(struct reordering *reordering, struct summary_row *row)
{
	uint32_t *thread = &reordering->threads[row->thread];
	if (!*thread)
		*thread =
			1 + summary_add_thread(reordering->builder,
					       reordering->joined->lists.threads.items[row->thread],
					       reordering->err);
	return (row->thread = *thread - 1) != NO_INDEX &&
	       (row->leaf = reorder_location(reordering, row->leaf)) != NO_INDEX &&
	       (row->callers = reorder_callers(reordering, row->callers)) != NO_INDEX;
}

static bool reorder_rows(struct joined_lanes *joined, struct summary_builder *builder,
			 struct error *err)
{
	size_t locations = joined->table->locations.count, callers = joined->lists.callers.count;
	size_t count = joined->rows.rows.count;
	struct numbered_key *order = row_table_order(&joined->rows);
	free(joined->rows.firsts.items);
	memset(&joined->rows.firsts, 0, sizeof joined->rows.firsts);
	uint32_t *numbers = array_new_table(locations + callers + joined->lists.threads.count + 1,
					    sizeof *numbers);
	bool ok = (order && numbers) || FAIL_MEMORY(err);
	struct reordering reordering = { joined, builder, numbers, .err = err };
	if (ok) {
		reordering.callers = numbers + locations;
		reordering.threads = reordering.callers + callers;
	}
	for (size_t done = 0; ok && done < count; done += MOST_IN_GROUP) {
		struct summary_row rows[MOST_IN_GROUP];
		size_t in_group = MIN(count - done, MOST_IN_GROUP);
		for (size_t i = 0; i < in_group; i++)
			rows[i] = joined->rows.rows.items[order[done + i].number];
		for (size_t i = 0; ok && i < in_group; i++)
			ok = reorder_row(&reordering, &rows[i]);
		ok = ok && row_table_add(&builder->rows, rows, NULL, in_group, err);
	}
	free(reordering.list.items);
	free(numbers);
	free(order);
	return ok;
}

/* Locations, with copies of their names. */

/* A module gives the same pointer for a name many times, and most of those get one copy. */
static const char *keep_text(struct summary *summary, struct pointer_cache *kept, const char *text)
{
	struct pointer_slot *slot = pointer_cache_slot(kept, text);
	if (slot->key != text)
		*slot = (struct pointer_slot){ text, .pointer = arena_text(&summary->memory, text,
									   strlen(text)) };
	return slot->pointer;
}

static bool keep_frames(struct summary *summary, struct source_frames *frames)
{
	summary->frames.items = frames->items;
	summary->frames.count = summary->frames.capacity = frames->count;
	*frames = (struct source_frames){ 0 };
	struct pointer_cache kept = pointer_cache_for(summary->frames.count);
	bool ok = kept.slots;
	for (size_t i = 0; ok && i < summary->frames.count; i++) {
		struct source_frame *frame = &summary->frames.items[i];
		if (i + PREFETCH_DISTANCE < summary->frames.count)
			__builtin_prefetch(frame[PREFETCH_DISTANCE].function);
		ok = (frame->function = keep_text(summary, &kept, frame->function)) &&
		     (!frame->file || (frame->file = keep_text(summary, &kept, frame->file)));
	}
	free(kept.slots);
	return ok;
}

static uint32_t keep_module(struct summary_builder *builder, struct map *kept,
			    struct module *module, struct error *err)
{
	uint32_t number = map_get(kept, (uintptr_t)module);
	if (number != NO_INDEX)
		return number;
	const struct module_info *info = module_info(module);
	number = summary_add_module(
		builder, (struct summary_module){ info->path, info->name, module_build_id(module) },
		err);
	if (number == NO_INDEX || map_put(kept, (uintptr_t)module, number))
		return number;
	error_set_no_memory(err);
	return NO_INDEX;
}

static bool keep_locations(struct profile *profile, struct summary_builder *builder,
			   struct stack_table *table, struct error *err)
{
	struct summary *summary = &profile->summary;
	size_t count = table->locations.count;
	bool ok =
		(ARRAY_RESERVE(&summary->locations, count) &&
		 ARRAY_RESERVE(&profile->origins, count) && keep_frames(summary, &table->frames)) ||
		FAIL_MEMORY(err);
	struct map modules = { 0 };
	for (size_t i = 0; ok && i < count; i++) {
		const struct location *from = &table->locations.items[i];
		uint32_t module =
			from->module ? keep_module(builder, &modules, from->module, err) : NO_INDEX;
		ok = !from->module || module != NO_INDEX;
		profile->origins.items[profile->origins.count++] = from->module;
		summary->locations.items[summary->locations.count++] = (struct summary_location){
			from->kind,    from->is_caller,	  module,	    from->offset,
			from->address, from->first_frame, from->frame_count
		};
	}
	map_free(&modules);
	return ok;
}

static void describe_times(struct profile *profile, const struct clock_data *clock)
{
	const struct census *census = &profile->census;
	struct summary *summary = &profile->summary;
	summary->duration_ns = census->last_time - census->first_time;
	summary->lost_samples = loss_total(&census->loss);
	if (clock->present && census->first_time)
		summary->start_wall_ns = clock->wall_ns + (census->first_time - clock->clock_ns);
}

static bool finish(void *context, struct stack_table *tables, unsigned jobs, struct error *err)
{
	struct summary_sink *sink = context;
	struct summary_builder builder = { .summary = &sink->profile->summary };
	struct joined_lanes joined = { 0 };
	bool ok = add_events(sink, &builder, err) && join_lanes(sink, tables, jobs, &joined, err) &&
		  (sink->detail.in_order ? reorder_rows : keep_rows)(&joined, &builder, err);
	summary_free(&joined.lists);
	row_table_free(&joined.rows);

	struct stack_table *table = sink->detail.in_order ? &builder.stacks : joined.table;
	ok = ok && summary_builder_finish(&builder, err) && name_locations(table, jobs, err) &&
	     keep_locations(sink->profile, &builder, table, err);
	describe_times(sink->profile, &sink->recording->clock);
	summary_builder_free(&builder);
	return ok;
}

struct sink summary_sink_of(struct summary_sink *sink)
{
	sink->detail.in_order |= sink->detail.addresses;
	return (struct sink){ .resolution = RESOLVE_STACK,
			      .needs_addresses = sink->detail.addresses,
			      .take = take,
			      .finish = finish,
			      .context = sink };
}
