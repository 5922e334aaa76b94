#include "profile/naming.h"

#include "base/parallel.h"
#include "base/threshold.h"

#include <stdlib.h>

enum {
	FEWEST_TO_SHARE = THRESHOLD(64, 6), /* locations */
};

/* The unnamed locations of one module. */
struct module_share {
	struct module *module;
	ARRAY(uint32_t) locations;
	uint32_t *ends; /* of each location's frames */
	struct source_frames frames;
};

struct naming {
	struct stack_table *table;
	unsigned jobs;
	ARRAY(struct module_share) shares;
	size_t outside_kernel; /* locations */
};

static bool is_kernel(const struct module_share *share)
{
	return module_info(share->module)->kind == MODULE_KERNEL;
}

static bool share_out(struct naming *naming)
{
	struct stack_table *table = naming->table;
	struct map share_by_module = { 0 };
	bool ok = true;
	for (size_t i = table->named; ok && i < table->locations.count; i++) {
		struct location *location = &table->locations.items[i];
		location->frame_count = 0;
		if (!location->module)
			continue;
		uint32_t share = map_get(&share_by_module, (uintptr_t)location->module);
		if (share == NO_INDEX) {
			share = (uint32_t)naming->shares.count;
			ok = ARRAY_PUSH(&naming->shares,
					(struct module_share){ .module = location->module }) &&
			     map_put(&share_by_module, (uintptr_t)location->module, share);
		}
		ok = ok && ARRAY_PUSH(&naming->shares.items[share].locations, (uint32_t)i);
		naming->outside_kernel += location->kind != LOCATION_KERNEL;
	}
	map_free(&share_by_module);
	return ok;
}

/* The kernel goes last, because another thread may still be loading its symbols. */
static int largest_first(const void *left, const void *right)
{
	const struct module_share *a = left, *b = right;
	if (is_kernel(a) != is_kernel(b))
		return is_kernel(a) ? 1 : -1;
	if (a->locations.count != b->locations.count)
		return a->locations.count > b->locations.count ? -1 : 1;
	return module_info(a->module)->index < module_info(b->module)->index ? -1 : 1;
}

static bool find_unnamed_function(struct location *location, struct error *err)
{
	return !module_splits_unnamed(location->module) ||
	       module_function_address(location->module, location->offset,
				       &location->function_address, err);
}

static bool name_share(void *context, size_t index, struct error *err)
{
	const struct naming *naming = context;
	struct module_share *share = &naming->shares.items[index];
	size_t count = share->locations.count;
	uint64_t *offsets = calloc(count, sizeof *offsets);
	share->ends = calloc(count, sizeof *share->ends);
	for (size_t i = 0; offsets && i < count; i++)
		offsets[i] = naming->table->locations.items[share->locations.items[i]].offset;

	/* A module gets threads in proportion to its locations, rounded up. */
	size_t all = MAX(naming->outside_kernel, count);
	unsigned jobs = (unsigned)(((uint64_t)naming->jobs * count + all - 1) / all);
	bool ok = ((offsets && share->ends) || FAIL_MEMORY(err)) &&
		  module_symbolize_all(share->module, offsets, count, jobs, &share->frames,
				       share->ends, err);
	free(offsets);
	for (size_t i = 0; ok && i < count; i++)
		if (share->ends[i] == (i ? share->ends[i - 1] : 0))
			ok = find_unnamed_function(
				&naming->table->locations.items[share->locations.items[i]], err);
	return ok;
}

static bool collect(struct stack_table *table, const struct module_share *share)
{
	size_t start = table->frames.count, total = start + share->frames.count;
	if (total > UINT32_MAX || !ARRAY_RESERVE(&table->frames, total))
		return false;
	for (size_t i = 0; i < share->frames.count; i++)
		table->frames.items[table->frames.count++] = share->frames.items[i];
	for (size_t i = 0; i < share->locations.count; i++) {
		struct location *location = &table->locations.items[share->locations.items[i]];
		uint32_t first = i ? share->ends[i - 1] : 0;
		location->first_frame = (uint32_t)start + first;
		location->frame_count = share->ends[i] - first;
	}
	return true;
}

static bool name_by_module(struct stack_table *table, unsigned jobs, struct error *err)
{
	struct naming naming = { table, jobs };
	bool ok = share_out(&naming) || FAIL_MEMORY(err);
	if (ok && naming.shares.count)
		qsort(naming.shares.items, naming.shares.count, sizeof *naming.shares.items,
		      largest_first);
	ok = ok && parallel_for(jobs, naming.shares.count, name_share, &naming, err);
	for (size_t i = 0; i < naming.shares.count; i++) {
		struct module_share *share = &naming.shares.items[i];
		ok = ok && (collect(table, share) || FAIL_MEMORY(err));
		free(share->locations.items);
		free(share->ends);
		free(share->frames.items);
	}
	free(naming.shares.items);
	if (ok)
		table->named = table->locations.count;
	return ok;
}

bool name_locations(struct stack_table *table, unsigned jobs, struct error *err)
{
	size_t unnamed = table->locations.count - table->named;
	if (unnamed && (jobs > 1 || unnamed >= FEWEST_TO_SHARE))
		return name_by_module(table, jobs, err);
	for (; table->named < table->locations.count; table->named++) {
		struct location *location = &table->locations.items[table->named];
		location->first_frame = (uint32_t)table->frames.count;
		if (location->module &&
		    !module_symbolize(location->module, location->offset, &table->frames, err))
			return false;
		location->frame_count = (uint32_t)table->frames.count - location->first_frame;
		if (location->module && !location->frame_count &&
		    !find_unnamed_function(location, err))
			return false;
	}
	return true;
}
