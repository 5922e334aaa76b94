#include "profile/stack_table.h"

#include <stdlib.h>

void stack_table_free(struct stack_table *table)
{
	for (size_t i = 0; i < table->by_offset.count; i++)
		map_free(&table->by_offset.items[i]);
	free(table->by_offset.items);
	free(table->locations.items);
	free(table->frames.items);
	intern_free(&table->callers);
	intern_free(&table->placed_groups);
	*table = (struct stack_table){ 0 };
}

void error_set_too_many(struct error *err, int limit, const char *what)
{
	error_set(err, STATUS_UNSUPPORTED, NO_OFFSET, "more than %d %s, the limit", limit, what);
	error_hint(err, "convert a part at a time, with --time or --pids");
}

static uint32_t no_memory(struct error *err)
{
	error_set_no_memory(err);
	return NO_INDEX;
}

/* The locations of a group differ in their offsets alone. */
static size_t group_of(const struct location *location)
{
	size_t group = location->module
			       ? LOCATION_KINDS + (size_t)module_info(location->module)->index
			       : location->kind;
	return 2 * group + location->is_caller;
}

void stack_table_prefetch(const struct stack_table *table, const struct location *location)
{
	size_t group = group_of(location);
	if (!table->keeps_addresses && group < table->by_offset.count)
		map_prefetch(&table->by_offset.items[group], location->offset);
}

/* NULL when memory runs out. */
static struct map *find_group(struct stack_table *table, const struct location *location)
{
	size_t group = group_of(location);
	if (table->keeps_addresses) {
		bool is_movable = location->kind == LOCATION_JIT || location_is_in_file(location);
		uint64_t load_bias = is_movable ? 0 : location->address - location->offset;
		group = intern_add(&table->placed_groups, (uint64_t[]){ group, load_bias }, 16);
		if (group == NO_INDEX)
			return NULL;
	}
	while (table->by_offset.count <= group)
		if (!ARRAY_PUSH(&table->by_offset, (struct map){ 0 }))
			return NULL;
	return &table->by_offset.items[group];
}

uint32_t stack_table_add_location(struct stack_table *table, const struct location *location,
				  struct error *err)
{
	struct map *group = find_group(table, location);
	if (!group)
		return no_memory(err);
	uint32_t number = map_get(group, location->offset);
	if (number != NO_INDEX)
		return number;

	number = (uint32_t)table->locations.count;
	if (number == MOST_STACKS) {
		error_set_too_many(err, MOST_STACKS, "distinct addresses");
		return NO_INDEX;
	}
	bool added = ARRAY_PUSH(&table->locations, *location) &&
		     map_put(group, location->offset, number);
	return added ? number : no_memory(err);
}

uint32_t stack_table_import(struct stack_table *table, const struct stack_table *other,
			    uint32_t location, struct error *err)
{
	const struct location *original = &other->locations.items[location];
	uint32_t number = stack_table_add_location(table, original, err);
	if (number != table->named || location >= other->named)
		return number;
	table->locations.items[table->named++].first_frame = (uint32_t)table->frames.count;
	table->locations.items[number].frame_count = original->frame_count;
	table->locations.items[number].function_address = original->function_address;
	for (uint32_t i = 0; i < original->frame_count; i++)
		if (!ARRAY_PUSH(&table->frames, other->frames.items[original->first_frame + i]))
			return no_memory(err);
	return number;
}

uint32_t stack_table_add_callers(struct stack_table *table, struct location_list callers,
				 struct error *err)
{
	if (table->lacks_callers)
		return 0;
	size_t known = table->callers.entries.count;
	uint32_t number =
		intern_add(&table->callers, callers.items, callers.count * sizeof *callers.items);
	if (number != known)
		return number == NO_INDEX ? no_memory(err) : number;
	table->caller_count += callers.count;
	if (table->caller_count <= MOST_FRAMES_IN_STACKS)
		return number;
	error_set_too_many(err, MOST_FRAMES_IN_STACKS, "frames in distinct stacks");
	return NO_INDEX;
}
