#include "base/byte_sort.h"

#include "base/array.h"
#include "base/threshold.h"

#include <stdlib.h>

enum {
	FEWEST_FOR_RADIX_SORT = THRESHOLD(512, 6),
};

/* Strings that agree in their first `depth` bytes, and are not yet in order. */
struct group {
	uint32_t first, count;
	size_t depth;
};

struct sorting {
	const struct bytes *strings;
	struct numbered_key *order;
	ARRAY(struct group) groups;
};

/* Eight bytes as a number that sorts as they do. */
static inline uint64_t key_at(struct bytes string, size_t depth)
{
	if (LIKELY(depth + 8 <= string.size))
		return load_u64(string.data + depth, true);
	uint64_t key = 0;
	for (size_t i = depth; i < string.size; i++)
		key |= (uint64_t)string.data[i] << (56 - 8 * (i - depth));
	return key;
}

static size_t skip_common_prefix(const struct sorting *sorting, struct group group)
{
	const struct numbered_key *order = sorting->order + group.first;
	struct bytes first = sorting->strings[order[0].number];
	size_t end = first.size;
	for (size_t i = group.count - 1; i && group.depth + 8 <= end; i--) {
		struct bytes other = sorting->strings[order[i].number];
		size_t at = group.depth;
		for (end = MIN(end, other.size); at + 8 <= end; at += 8)
			if (memcmp(first.data + at, other.data + at, 8) != 0)
				break;
		end = at;
	}
	return group.depth + 8 <= end ? end : group.depth;
}

static void shell_sort(struct numbered_key *keys, size_t count)
{
	static const uint8_t gaps[] = { 132, 57, 23, 10, 4, 1 };
	for (const uint8_t *gap = gaps + (count < 16 ? 5 : 0); gap < gaps + sizeof gaps; gap++) {
		for (size_t i = *gap; i < count; i++) {
			struct numbered_key moved = keys[i];
			size_t at = i;
			for (; at >= *gap && keys[at - *gap].key > moved.key; at -= *gap)
				keys[at] = keys[at - *gap];
			keys[at] = moved;
		}
	}
}

static bool sort_group(struct sorting *sorting, struct group group)
{
	struct numbered_key *order = sorting->order + group.first;
	size_t depth = skip_common_prefix(sorting, group), longest = 0;
	for (size_t i = 0; i < group.count; i++) {
		if (i + 2 * PREFETCH_DISTANCE < group.count) {
			__builtin_prefetch(
				&sorting->strings[order[i + 2 * PREFETCH_DISTANCE].number]);
			__builtin_prefetch(
				sorting->strings[order[i + PREFETCH_DISTANCE].number].data + depth);
		}
		struct bytes string = sorting->strings[order[i].number];
		order[i].key = key_at(string, depth);
		longest = MAX(longest, string.size);
	}
	if (group.count < FEWEST_FOR_RADIX_SORT)
		shell_sort(order, group.count);
	else if (!key_sort(order, group.count))
		return false;

	for (uint32_t first = 0, end; depth + 8 < longest && first < group.count; first = end) {
		for (end = first + 1; end < group.count && order[end].key == order[first].key;)
			end++;
		struct group tied = { group.first + first, end - first, depth + 8 };
		if (tied.count > 1 && !ARRAY_PUSH(&sorting->groups, tied))
			return false;
	}
	return true;
}

struct numbered_key *byte_sort(const struct bytes *strings, size_t count)
{
	struct sorting sorting = { strings, array_new_table(count + 1, sizeof *sorting.order) };
	bool ok = sorting.order;
	for (uint32_t i = 0; ok && i < count; i++)
		sorting.order[i].number = i;
	ok = ok && (count < 2 || sort_group(&sorting, (struct group){ 0, (uint32_t)count }));
	while (ok && sorting.groups.count)
		ok = sort_group(&sorting, sorting.groups.items[--sorting.groups.count]);
	free(sorting.groups.items);
	if (ok)
		return sorting.order;
	free(sorting.order);
	return NULL;
}
