#include "profile/locator.h"

#include <stdlib.h>

enum {
	ADDRESS_BITS = 14,
	FEWEST_CALLERS_SLOTS = 1 << 8,
	MOST_CALLERS_SLOTS = 1 << 17,
	LONGEST_QUICKLY_HASHED = 512, /* words */
	FEWEST_CACHED_CALLERS = 3, /* words; fewer are quicker to take one by one */
};

/* The address and the version are not kept apart, which halves the cache's size. */
struct address_slot {
	uint64_t key;
	uint32_t tag; /* more of the version, and the kind of frame; 0 marks a free slot */
	uint32_t location;
};

/* The chain is not kept: among billions of them, 96 bits of hash are not expected to collide. */
struct callers_slot {
	uint64_t hash_low;
	uint32_t hash_high;
	uint32_t callers_plus_one;
};

struct locator {
	struct stack_table *table;
	ARRAY(uint32_t) list;
	struct callers_slot *callers;
	size_t callers_mask, callers_count;
	uint64_t hash_keys[LONGEST_QUICKLY_HASHED];
	struct address_slot addresses[1 << ADDRESS_BITS];
};

struct locator *locator_new(struct stack_table *table, struct error *err)
{
	struct locator *locator = calloc(1, sizeof *locator);
	if (!locator ||
	    !(locator->callers = calloc(FEWEST_CALLERS_SLOTS, sizeof *locator->callers))) {
		free(locator);
		error_set_no_memory(err);
		return NULL;
	}
	locator->callers_mask = FEWEST_CALLERS_SLOTS - 1;
	locator->table = table;
	for (size_t i = 0; i < LONGEST_QUICKLY_HASHED; i++)
		locator->hash_keys[i] = hash_u64(i + 1);
	return locator;
}

void locator_free(struct locator *locator)
{
	if (!locator)
		return;
	free(locator->list.items);
	free(locator->callers);
	free(locator);
}

/* From an address to its location. */

static struct module *find_module(const struct stack_lookup *lookup, enum cpu_mode mode,
				  uint64_t address, uint64_t *offset)
{
	struct module *module = NULL;
	if (mode == MODE_USER || mode == MODE_UNKNOWN)
		module = address_space_locate(lookup->user, address, offset);
	if (mode == MODE_KERNEL || (mode == MODE_UNKNOWN && !module))
		module = address_space_locate(lookup->kernel, address, offset);
	return module;
}

/* Clears `is_lasting` for JIT code that is replaced at some time. */
static uint32_t locate(struct stack_table *table, const struct stack_lookup *lookup,
		       struct chain_frame frame, bool *is_lasting, struct error *err)
{
	bool in_kernel = frame.mode == MODE_KERNEL || frame.mode == MODE_GUEST_KERNEL;
	struct location location = { .kind = in_kernel ? LOCATION_KERNEL : LOCATION_USER,
				     .is_caller = frame.is_caller,
				     .offset = frame.address - frame.is_caller,
				     .address = frame.address };
	if (frame.address == CHAIN_TRUNCATED) {
		location = (struct location){ .kind = LOCATION_TRUNCATED };
	} else if ((location.module =
			    find_module(lookup, frame.mode, location.offset, &location.offset))) {
		enum module_kind kind = module_info(location.module)->kind;
		location.kind = kind == MODULE_KERNEL ? LOCATION_KERNEL
				: kind == MODULE_JIT  ? LOCATION_JIT
						      : LOCATION_USER;
		if (kind == MODULE_JIT &&
		    !module_pin(location.module, &location.offset, lookup->time, is_lasting, err))
			return NO_INDEX;
	} else if (!table->keeps_addresses) {
		location = (struct location){ .kind = location.kind };
	}
	return stack_table_add_location(table, &location, err);
}

static inline struct address_slot address_key(const struct stack_lookup *lookup,
					      struct chain_frame frame)
{
	uint64_t version = (frame.mode == MODE_KERNEL ? lookup->kernel : lookup->user)->version;
	return (struct address_slot){ frame.address ^ version,
				      (uint32_t)(version >> 37) << 5 | 16 | frame.mode << 1 | frame.is_caller };
}

static inline size_t address_index(struct address_slot key)
{
	return (size_t)(key.key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - ADDRESS_BITS));
}

__attribute__((noinline)) static uint32_t add_location(struct locator *locator, const struct stack_lookup *lookup,
			     struct chain_frame frame, bool *all_last, struct error *err)
{
	bool is_lasting = true;
	struct address_slot found = address_key(lookup, frame);
	found.location = locate(locator->table, lookup, frame, &is_lasting, err);
	/* An address of unknown mode depends on two versions, and the key holds one. */
	if (is_lasting && found.location != NO_INDEX && frame.mode != MODE_UNKNOWN)
		locator->addresses[address_index(found)] = found;
	*all_last &= is_lasting;
	return found.location;
}

static inline uint32_t find_location(struct locator *locator, const struct stack_lookup *lookup,
				     struct chain_frame frame, bool *all_last, struct error *err)
{
	struct address_slot key = address_key(lookup, frame);
	const struct address_slot *slot = &locator->addresses[address_index(key)];
	return LIKELY(slot->key == key.key && slot->tag == key.tag)
		       ? slot->location
		       : add_location(locator, lookup, frame, all_last, err);
}

/* From a chain's callers to their list. */

static enum cpu_mode mode_after(uint64_t marker)
{
	switch (marker) {
	case CHAIN_KERNEL:
		return MODE_KERNEL;
	case CHAIN_USER:
		return MODE_USER;
	case CHAIN_GUEST_KERNEL:
		return MODE_GUEST_KERNEL;
	case CHAIN_GUEST_USER:
		return MODE_GUEST_USER;
	default:
		return MODE_HYPERVISOR; /* addresses of that mode are never looked up */
	}
}

/* Moves `frame` on to the next address of `chain`, and takes what it passes off the chain. */
static inline bool next_frame(struct words *chain, struct chain_frame *frame)
{
	while (chain->count) {
		uint64_t word = words_at(*chain, 0);
		chain->data += 8;
		chain->count--;
		if (LIKELY(word < CHAIN_FIRST_MARKER)) {
			frame->address = word;
			return true;
		}
		frame->mode = mode_after(word);
		frame->is_caller = false;
	}
	return false;
}

static inline struct callers_slot *probe_callers(const struct locator *locator, uint64_t hash_low,
						 uint32_t hash_high)
{
	for (size_t at = hash_low;; at++) {
		struct callers_slot *slot = &locator->callers[at & locator->callers_mask];
		if (!slot->callers_plus_one ||
		    (slot->hash_low == hash_low && slot->hash_high == hash_high))
			return slot;
	}
}

/* Grows up to a limit, and then starts afresh: most entries are of mappings that are gone. */
static bool make_room_for_callers(struct locator *locator)
{
	size_t capacity = locator->callers_mask + 1;
	struct callers_slot *old = locator->callers;
	if (capacity == MOST_CALLERS_SLOTS) {
		memset(old, 0, capacity * sizeof *old);
		locator->callers_count = 0;
		return true;
	}
	struct callers_slot *grown = array_new_table(2 * capacity, sizeof *grown);
	if (!grown)
		return false;
	locator->callers = grown;
	locator->callers_mask = 2 * capacity - 1;
	for (size_t i = 0; i < capacity; i++)
		if (old[i].callers_plus_one)
			*probe_callers(locator, old[i].hash_low, old[i].hash_high) = old[i];
	free(old);
	return true;
}

/* `slot` is the free one for these callers in the cache, or NULL. */
static uint32_t add_callers(struct locator *locator, const struct stack_lookup *lookup,
			    struct callers_slot *slot, struct error *err)
{
	struct words callers = lookup->callers;
	if (!ARRAY_RESERVE(&locator->list, callers.count + 1)) {
		error_set_no_memory(err);
		return NO_INDEX;
	}
	uint32_t *end = locator->list.items + callers.count, *first = end;
	bool all_last = true;
	for (struct chain_frame frame = { 0, lookup->leaf.mode, true };
	     next_frame(&callers, &frame); frame.is_caller = true)
		if ((*--first = find_location(locator, lookup, frame, &all_last, err)) == NO_INDEX)
			return NO_INDEX;

	uint32_t list = stack_table_add_callers(
		locator->table, (struct location_list){ first, (size_t)(end - first) }, err);
	if (list == NO_INDEX || !slot || !all_last)
		return list;
	*slot = (struct callers_slot){ lookup->hash.low, (uint32_t)lookup->hash.high, list + 1 };
	if (++locator->callers_count <= locator->callers_mask / 8 * 5 ||
	    make_room_for_callers(locator))
		return list;
	error_set_no_memory(err);
	return NO_INDEX;
}

/* The NH hash of UMAC: one multiplication for two words, and none waits for another. */
static inline struct wide_hash hash_chain(const struct locator *locator, struct words chain)
{
	if (UNLIKELY(chain.count > LONGEST_QUICKLY_HASHED))
		return hash_bytes_wide(chain.data, chain.count * 8);
	const uint64_t *keys = locator->hash_keys;
	struct wide_hash sum = { chain.count, 0 };
	for (size_t i = 0; i < chain.count; i += 2) {
		/* An odd last word goes with the one before it. */
		size_t at = MIN(i, chain.count - 2);
		struct wide_hash product = multiply_wide(load_u64(chain.data + 8 * at, HOST_BIG_ENDIAN) + keys[i],
						  load_u64(chain.data + 8 * at + 8, HOST_BIG_ENDIAN) + keys[i + 1]);
		sum.low += product.low;
		sum.high += product.high;
	}
	return sum;
}

void locator_begin(const struct locator *locator, struct words chain, enum cpu_mode mode,
		   struct stack_lookup *lookup)
{
	struct chain_frame leaf = { .mode = mode };
	next_frame(&chain, &leaf);
	lookup->leaf = leaf;
	lookup->callers = chain;
	__builtin_prefetch(&locator->addresses[address_index(address_key(lookup, leaf))]);
	if (chain.count < FEWEST_CACHED_CALLERS)
		return;

	/* The leaf varies far more than its callers do, so it is left out of the hash. */
	struct wide_hash hash = hash_chain(locator, chain);
	uint64_t context = lookup->user->version + 3 * lookup->kernel->version + leaf.mode * 2 + chain.big_endian;
	lookup->hash = (struct wide_hash){ hash_u64(hash.low ^ context), hash.high };
	__builtin_prefetch(&locator->callers[lookup->hash.low & locator->callers_mask]);
}

bool locator_end(struct locator *locator, const struct stack_lookup *lookup, uint32_t *callers,
		 uint32_t *leaf, struct error *err)
{
	bool is_lasting = true;
	if ((*leaf = find_location(locator, lookup, lookup->leaf, &is_lasting, err)) == NO_INDEX)
		return false;
	struct callers_slot *slot =
		lookup->callers.count < FEWEST_CACHED_CALLERS
			? NULL
			: probe_callers(locator, lookup->hash.low, (uint32_t)lookup->hash.high);
	*callers = slot && slot->callers_plus_one ? slot->callers_plus_one - 1
						  : add_callers(locator, lookup, slot, err);
	return *callers != NO_INDEX;
}
