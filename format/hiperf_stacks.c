#include "format/hiperf_stacks.h"

#include "format/feature_fields.h"
#include "format/limits.h"

#include <stdlib.h>

/*
 * A node holds the low bits of an address, the index of its caller's node, and a flag that says
 * that the address's upper bits are all ones.
 */
enum {
	ADDRESS_BITS = 40,
	INDEX_BITS = 23,
	ENTRY_SIZE = 12,
};

struct hiperf_stacks {
	const uint8_t *section;
	bool big_endian;
	struct map nodes; /* from pid and index to a position in the section */
};

void hiperf_stacks_free(struct hiperf_stacks *table)
{
	if (table)
		map_free(&table->nodes);
	free(table);
}

static bool read_process(struct hiperf_stacks *table, struct cursor *c, struct error *err)
{
	uint32_t pid = cursor_u32(c, "pid");
	cursor_u32(c, "table_size");
	uint32_t count = read_count(c, ENTRY_SIZE, "nodes");
	if (table->nodes.count + count > LIMIT_FEATURE_ITEMS)
		return FAIL(err, STATUS_UNSUPPORTED,
			    "the stack table has more frames than the limit of %d",
			    LIMIT_FEATURE_ITEMS);
	while (count--) {
		uint32_t index = cursor_u32(c, "index");
		if (!map_put(&table->nodes, pair_key(pid, index), (uint32_t)c->position))
			return FAIL_MEMORY(err);
		cursor_u64(c, "node");
	}
	return cursor_ok(c);
}

struct hiperf_stacks *hiperf_stacks_read(struct cursor *c, struct error *err)
{
	struct hiperf_stacks *table = calloc(1, sizeof *table);
	if (!table) {
		error_set_no_memory(err);
		return NULL;
	}
	table->section = c->data;
	table->big_endian = c->big_endian;

	bool ok = true;
	for (uint32_t count = read_count(c, 12, "processes"); ok && count; count--)
		ok = read_process(table, c, err);
	if (ok && cursor_ok(c))
		return table;
	hiperf_stacks_free(table);
	return NULL;
}

size_t hiperf_stacks_expand(const struct hiperf_stacks *table, const struct sample *sample,
			    uint64_t *chain)
{
	if (sample->callchain.count || sample->excess.size != 8)
		return 0;
	uint64_t reference = load_u64(sample->excess.data, table->big_endian);
	uint32_t index = reference & (BIT(INDEX_BITS) - 1);
	uint64_t depth = reference >> INDEX_BITS;
	if (!index || !depth)
		return 0;

	size_t count = 0;
	while (index && count < MIN(depth, LIMIT_STORED_CHAIN_DEPTH)) {
		uint32_t position = map_get(&table->nodes, pair_key((uint32_t)sample->pid, index));
		if (position == NO_INDEX)
			break;
		uint64_t node = load_u64(table->section + position, table->big_endian);
		uint64_t low_bits = BIT(ADDRESS_BITS) - 1;
		chain[count++] = node >> 63 ? node | ~low_bits : node & low_bits;
		index = node >> ADDRESS_BITS & (BIT(INDEX_BITS) - 1);
	}
	if (count && index)
		chain[count++] = CHAIN_TRUNCATED;
	return count;
}
