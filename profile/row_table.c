#include "profile/row_table.h"

#include <stdlib.h>

void row_table_close(struct row_table *table)
{
	for (size_t i = 0; i < table->by_stack.count; i++)
		map_free(&table->by_stack.items[i]);
	free(table->by_stack.items);
	memset(&table->by_stack, 0, sizeof table->by_stack);
	map_free(&table->contexts);
}

void row_table_free(struct row_table *table)
{
	row_table_close(table);
	free(table->rows.items);
	free(table->firsts.items);
	*table = (struct row_table){ 0 };
}

static inline uint64_t context_key(const struct summary_row *row)
{
	return pair_key(row->thread, (uint32_t)row->event << 8 | row->slice);
}

static inline uint32_t find_context(struct row_table *table, const struct summary_row *row)
{
	uint32_t context = map_get(&table->contexts, context_key(row));
	if (LIKELY(context != NO_INDEX))
		return context;
	context = (uint32_t)table->by_stack.count;
	bool added = ARRAY_PUSH(&table->by_stack, (struct map){ 0 }) &&
		     map_put(&table->contexts, context_key(row), context);
	return added ? context : NO_INDEX;
}

/* A new row has no counts yet. */
static inline uint32_t find_row(struct row_table *table, struct map *by_stack,
				struct summary_row row, const struct sample_place *place,
				struct error *err)
{
	uint32_t found = map_get(by_stack, pair_key(row.callers, row.leaf));
	if (found != NO_INDEX)
		return found;
	found = (uint32_t)table->rows.count;
	row.samples = row.weight = 0;
	if (found == MOST_STACKS)
		error_set_too_many(err, MOST_STACKS, "distinct stacks");
	else if (ARRAY_PUSH(&table->rows, row) && (!place || ARRAY_PUSH(&table->firsts, *place)) &&
		 map_put(by_stack, pair_key(row.callers, row.leaf), found))
		return found;
	else
		error_set_no_memory(err);
	return NO_INDEX;
}

static bool add_group(struct row_table *table, const struct summary_row *rows,
		      const struct sample_place *places, size_t count, struct error *err)
{
	uint32_t found[MOST_IN_GROUP]; /* first the context, then the row */
	for (size_t i = 0; i < count; i++) {
		bool is_same = i && context_key(&rows[i]) == context_key(&rows[i - 1]);
		if ((found[i] = is_same ? found[i - 1] : find_context(table, &rows[i])) == NO_INDEX)
			return FAIL_MEMORY(err);
		map_prefetch(&table->by_stack.items[found[i]],
			     pair_key(rows[i].callers, rows[i].leaf));
	}
	for (size_t i = 0; i < count; i++) {
		found[i] = find_row(table, &table->by_stack.items[found[i]], rows[i],
				    places ? &places[i] : NULL, err);
		if (found[i] == NO_INDEX)
			return false;
		__builtin_prefetch(&table->rows.items[found[i]].samples);
	}
	for (size_t i = 0; i < count; i++) {
		table->rows.items[found[i]].samples += rows[i].samples;
		table->rows.items[found[i]].weight += rows[i].weight;
		if (places && sample_place_before(places[i], table->firsts.items[found[i]]))
			table->firsts.items[found[i]] = places[i];
	}
	return true;
}

bool row_table_add(struct row_table *table, const struct summary_row *rows,
		   const struct sample_place *places, size_t count, struct error *err)
{
	for (size_t done = 0; done < count; done += MOST_IN_GROUP)
		if (!add_group(table, rows + done, places ? places + done : NULL,
			       MIN(count - done, MOST_IN_GROUP), err))
			return false;
	return true;
}

bool row_table_widen(struct row_table *table, unsigned doublings, struct error *err)
{
	if (!doublings)
		return true;
	/* Rows only ever join, so they can be added again in place. */
	size_t count = table->rows.count;
	bool has_firsts = table->firsts.count;
	row_table_close(table);
	table->rows.count = table->firsts.count = 0;
	for (size_t i = 0; i < count; i++) {
		struct summary_row row = table->rows.items[i];
		struct sample_place first =
			has_firsts ? table->firsts.items[i] : (struct sample_place){ 0 };
		row.slice = (uint8_t)((uint64_t)row.slice >> doublings);
		if (!add_group(table, &row, has_firsts ? &first : NULL, 1, err))
			return false;
	}
	return true;
}

struct numbered_key *sample_places_order(const struct sample_place *places, size_t count)
{
	struct numbered_key *order = array_new_table(count + 1, sizeof *order);
	for (uint32_t i = 0; order && i < count; i++)
		order[i].number = i;
	/* The sort is stable, so the field that matters least goes first. */
	for (unsigned field = 0; order && field < 3; field++) {
		for (size_t i = 0; i < count; i++) {
			const struct sample_place *place = &places[order[i].number];
			order[i].key = (uint64_t[]){ place->part, place->moment.serial,
						     place->moment.time }[field];
		}
		if (!key_sort(order, count)) {
			free(order);
			order = NULL;
		}
	}
	return order;
}
