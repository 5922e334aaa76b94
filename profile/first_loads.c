#include "profile/first_loads.h"

#include <stdlib.h>

void first_loads_free(struct first_loads *loads)
{
	free(loads->by_module.items);
}

static bool offer(struct first_loads *loads, size_t module, struct first_load load)
{
	while (loads->by_module.count <= module)
		if (!ARRAY_PUSH(&loads->by_module, (struct first_load){ 0 }))
			return false;
	struct first_load *known = &loads->by_module.items[module];
	if (known->is_known && !sample_place_before(load.place, known->place))
		return true;
	*known = load;
	if (sample_place_before(loads->latest, load.place))
		loads->latest = load.place;
	return true;
}

static bool add_sample(struct first_loads *loads, const struct stack_table *table,
		       const struct resolved_sample *sample)
{
	for (struct frame_walk walk = frame_walk_start(table, sample); frame_walk_next(&walk);) {
		const struct location *location = &table->locations.items[walk.location];
		uint64_t bias = walk.address - location->is_caller - location->offset;
		if (location_is_in_file(location) &&
		    !offer(loads, module_info(location->module)->index,
			   (struct first_load){ true, sample->place, bias }))
			return false;
	}
	return true;
}

bool first_loads_add(struct first_loads *loads, const struct sample_group *group)
{
	/* Only a new location can bring a new file, so most samples need no look. */
	bool has_new_locations = group->table->locations.count > loads->locations_seen;
	loads->locations_seen = group->table->locations.count;
	for (size_t i = 0; i < group->count; i++) {
		const struct resolved_sample *sample = &group->samples[i];
		if ((has_new_locations || sample_place_before(sample->place, loads->latest)) &&
		    !add_sample(loads, group->table, sample))
			return false;
	}
	return true;
}

bool first_loads_merge(struct first_loads *loads, const struct first_loads *other)
{
	for (size_t i = 0; i < other->by_module.count; i++)
		if (other->by_module.items[i].is_known &&
		    !offer(loads, i, other->by_module.items[i]))
			return false;
	return true;
}

void first_loads_apply(const struct first_loads *loads, struct stack_table *table)
{
	for (size_t i = 0; i < table->locations.count; i++) {
		struct location *location = &table->locations.items[i];
		if (location_is_in_file(location))
			location->address =
				loads->by_module.items[module_info(location->module)->index].bias +
				location->offset + location->is_caller;
	}
}
