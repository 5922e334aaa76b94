#include "profile/lane_join.h"

/* The lanes side by side. */

/* All the lanes in the numbers of one stack table. Lists and rows may repeat. */
struct joined_lanes {
	struct stack_table *table; /* holds the locations */
	struct summary lists;	   /* holds the lists of callers, the threads and `slice_ns` */
	struct row_table rows;
};

static bool count_from(struct number_list *list, size_t first, size_t count)
{
	if (!ARRAY_RESERVE(list, count))
		return false;
	for (; list->count < count; list->count++)
		list->items[list->count] = (uint32_t)(first + list->count);
	return true;
}

/* `renumbering` may be NULL. */
static bool renumber_locations(struct stack_table *into, struct stack_table *table,
			       struct row_table *rows, struct renumbering *renumbering,
			       struct error *err)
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
	for (size_t i = 0; ok && renumbering && i < renumbering->locations.count; i++)
		renumbering->locations.items[i] = numbers[i];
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
	if (count > UINT32_MAX / 2) {
		error_set_too_many(err, MOST_STACKS, "distinct stacks");
		return false;
	}
	if (!ARRAY_RESERVE(&into->rows, count) ||
	    !ARRAY_RESERVE(&into->firsts, into->firsts.count + rows->firsts.count))
		return FAIL_MEMORY(err);
	for (size_t i = 0; i < rows->rows.count; i++)
		into->rows.items[into->rows.count++] = rows->rows.items[i];
	for (size_t i = 0; i < rows->firsts.count; i++)
		into->firsts.items[into->firsts.count++] = rows->firsts.items[i];
	row_table_free(rows);
	return true;
}

static bool join_lane(const struct worker_results *results, struct joined_lanes *joined,
		      unsigned worker, unsigned doublings, struct error *err)
{
	struct summary_lane *lane = results->lanes[worker];
	struct stack_table *table = &results->tables[worker];
	struct renumbering *renumbering =
		results->renumberings ? &results->renumberings[worker] : NULL;
	if (renumbering && (!count_from(&renumbering->locations, 0, table->locations.count) ||
			    !count_from(&renumbering->callers, joined->lists.callers.count,
					table->callers.entries.count)))
		return FAIL_MEMORY(err);
	row_table_close(&lane->rows);
	if (table != joined->table &&
	    !renumber_locations(joined->table, table, &lane->rows, renumbering, err))
		return false;
	for (size_t i = 0; i < lane->rows.rows.count; i++) {
		struct summary_row *row = &lane->rows.rows.items[i];
		row->thread += (uint32_t)joined->lists.threads.count;
		row->callers += (uint32_t)joined->lists.callers.count;
		row->event = results->totals->items[row->event].in_summary % SUMMARY_MOST_EVENTS;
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

static bool join_lanes(const struct worker_results *results, struct joined_lanes *joined,
		       struct error *err)
{
	struct stack_table *tables = results->tables;
	unsigned jobs = results->count, largest = 0, doublings = 0;
	for (unsigned i = 0; i < jobs; i++) {
		if (!results->lanes[i])
			continue;
		if (!results->lanes[largest] ||
		    tables[i].caller_count > tables[largest].caller_count)
			largest = i;
		doublings = MAX(doublings, results->lanes[i]->doublings);
	}
	joined->table = &tables[largest];
	joined->lists.slice_ns = (uint64_t)SHORTEST_SLICE_NS << doublings;
	for (unsigned n = 0; n < jobs; n++) {
		unsigned i = (largest + n) % jobs;
		if (results->lanes[i] && !join_lane(results, joined, i, doublings, err))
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
	if (!ARRAY_RESERVE(&reordering->list, MAX(list.count, 1))) {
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

static void reorder_numbers(struct number_list *list, const uint32_t *numbers_plus_one)
{
	for (size_t i = 0; i < list->count; i++)
		list->items[i] = numbers_plus_one[list->items[i]] - 1;
}

static bool reorder_rows(const struct worker_results *results, struct joined_lanes *joined,
			 struct summary_builder *builder, struct error *err)
{
	size_t locations = joined->table->locations.count, callers = joined->lists.callers.count;
	size_t count = joined->rows.rows.count;
	struct numbered_key *order = sample_places_order(joined->rows.firsts.items, count);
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
	for (unsigned i = 0; ok && results->renumberings && i < results->count; i++) {
		reorder_numbers(&results->renumberings[i].locations, reordering.locations);
		reorder_numbers(&results->renumberings[i].callers, reordering.callers);
	}
	free(reordering.list.items);
	free(numbers);
	free(order);
	return ok;
}

struct stack_table *lanes_join(const struct worker_results *results, struct summary_detail detail,
			       struct summary_builder *builder, struct error *err)
{
	struct joined_lanes joined = { 0 };
	bool ok = join_lanes(results, &joined, err) &&
		  (detail.in_order ? reorder_rows(results, &joined, builder, err)
				   : keep_rows(&joined, builder, err));
	builder->summary->slice_ns = detail.time ? joined.lists.slice_ns : 0;
	summary_free(&joined.lists);
	row_table_free(&joined.rows);
	if (!ok || !summary_builder_finish(builder, err))
		return NULL;
	return detail.in_order ? &builder->stacks : joined.table;
}
