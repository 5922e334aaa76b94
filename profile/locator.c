#include "profile/locator.h"

#include "profile/waits.h"

#include <stdlib.h>
#include <sys/random.h>

enum {
	ADDRESS_BITS = 14,
	FEWEST_CALLERS_SLOTS = 1 << 8,
	MOST_CALLERS_SLOTS = 1 << 17,
	LONGEST_QUICKLY_HASHED = 512, /* words */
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

/* An address of a chain, with what the markers before it say. */
struct chain_frame {
	uint64_t address;
	enum cpu_mode mode;
	bool is_caller;
};

/* A location that the cache lacked. */
struct missed_location {
	struct location location;
	bool is_lasting; /* false for JIT code that is replaced at some time */
};

/* What is known of a query between the steps. */
struct lookup {
	struct chain_frame leaf;
	struct words callers;
	struct wide hash;

	struct missed_location missed_leaf;
	size_t list_start,
		list_end; /* in the locator's `lists`, for callers that the cache lacked */
	bool is_list_lasting;
};

struct locator {
	struct stack_table *table;
	struct lookup lookups[MOST_QUERIES];
	ARRAY(uint32_t) lists;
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
	/* With known keys, a file could be made whose chains collide. */
	uint64_t seed = (uintptr_t)locator;
	(void)!getrandom(&seed, sizeof seed, GRND_NONBLOCK);
	for (size_t i = 0; i < LONGEST_QUICKLY_HASHED; i++)
		locator->hash_keys[i] = hash_u64(seed + i);
	return locator;
}

void locator_free(struct locator *locator)
{
	if (!locator)
		return;
	free(locator->lists.items);
	free(locator->callers);
	free(locator);
}

/* From an address to its location. */

static struct module *find_module(const struct stack_query *query, enum cpu_mode mode,
				  uint64_t address, uint64_t *offset)
{
	struct module *module = NULL;
	if (mode == MODE_USER || mode == MODE_UNKNOWN)
		module = address_space_locate(query->user, address, offset);
	if (mode == MODE_KERNEL || (mode == MODE_UNKNOWN && !module))
		module = address_space_locate(query->kernel, address, offset);
	return module;
}

/* LOCATION_USER for any other address. */
static enum location_kind marker_kind(uint64_t address)
{
	return address == CHAIN_TRUNCATED	? LOCATION_TRUNCATED
	       : address == CHAIN_NO_STACK	? LOCATION_NO_STACK
	       : address == CHAIN_UNKNOWN_STATE ? LOCATION_UNKNOWN_STATE
	       : address == CHAIN_BLOCKED	? LOCATION_BLOCKED
	       : address == CHAIN_PREEMPTED	? LOCATION_PREEMPTED
						: LOCATION_USER;
}

static bool locate(const struct stack_table *table, const struct stack_query *query,
		   struct chain_frame frame, struct missed_location *missed, struct error *err)
{
	bool in_kernel = frame.mode == MODE_KERNEL || frame.mode == MODE_GUEST_KERNEL;
	struct location *location = &missed->location;
	*location = (struct location){ .kind = in_kernel ? LOCATION_KERNEL : LOCATION_USER,
				       .is_caller = frame.is_caller,
				       .offset = frame.address - frame.is_caller,
				       .address = frame.address };
	missed->is_lasting = true;
	if (marker_kind(frame.address) != LOCATION_USER) {
		*location = (struct location){ .kind = marker_kind(frame.address) };
	} else if ((location->module =
			    find_module(query, frame.mode, location->offset, &location->offset))) {
		enum module_kind kind = module_info(location->module)->kind;
		location->kind = kind == MODULE_KERNEL ? LOCATION_KERNEL
				 : kind == MODULE_JIT  ? LOCATION_JIT
						       : LOCATION_USER;
		if (kind == MODULE_JIT)
			return module_pin(location->module, &location->offset, query->time,
					  &missed->is_lasting, err);
		return !table->rounds_offsets ||
		       module_round_down(location->module, &location->offset, err);
	} else if (!table->keeps_addresses) {
		*location = (struct location){ .kind = location->kind };
	}
	return true;
}

static inline struct address_slot address_key(const struct stack_query *query,
					      struct chain_frame frame)
{
	uint64_t version = (frame.mode == MODE_KERNEL ? query->kernel : query->user)->version;
	return (struct address_slot){ frame.address ^ version, (uint32_t)(version >> 37) << 5 | 16 |
								       frame.mode << 1 |
								       frame.is_caller };
}

static inline size_t address_index(struct address_slot key)
{
	return (size_t)(key.key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - ADDRESS_BITS));
}

/* NO_INDEX if the cache lacks it. */
static inline uint32_t cached_location(const struct locator *locator,
				       const struct stack_query *query, struct chain_frame frame)
{
	struct address_slot key = address_key(query, frame);
	const struct address_slot *slot = &locator->addresses[address_index(key)];
	return slot->key == key.key && slot->tag == key.tag ? slot->location : NO_INDEX;
}

static uint32_t add_location(struct locator *locator, const struct stack_query *query,
			     struct chain_frame frame, const struct missed_location *missed,
			     struct error *err)
{
	struct address_slot found = address_key(query, frame);
	found.location = stack_table_add_location(locator->table, &missed->location, err);
	/* An address of unknown mode depends on two versions, and the key holds one. */
	if (missed->is_lasting && found.location != NO_INDEX && frame.mode != MODE_UNKNOWN)
		locator->addresses[address_index(found)] = found;
	return found.location;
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

static bool list_callers(struct locator *locator, const struct stack_query *query,
			 struct lookup *lookup, struct error *err)
{
	struct words callers = lookup->callers;
	lookup->list_end = locator->lists.count += callers.count;
	if (!ARRAY_RESERVE(&locator->lists, locator->lists.count + 1))
		return FAIL_MEMORY(err);
	uint32_t *end = locator->lists.items + lookup->list_end, *first = end;
	lookup->is_list_lasting = true;
	for (struct chain_frame frame = { 0, lookup->leaf.mode, true };
	     next_frame(&callers, &frame); frame.is_caller = true) {
		if (LIKELY((*--first = cached_location(locator, query, frame)) != NO_INDEX))
			continue;
		struct missed_location missed;
		if (!locate(locator->table, query, frame, &missed, err) ||
		    (*first = add_location(locator, query, frame, &missed, err)) == NO_INDEX)
			return false;
		lookup->is_list_lasting &= missed.is_lasting;
	}
	lookup->list_start = (size_t)(first - locator->lists.items);
	intern_prefetch(&locator->table->callers, first, (size_t)(end - first) * sizeof *first);
	return true;
}

static uint32_t add_callers(struct locator *locator, const struct lookup *lookup, struct error *err)
{
	struct location_list list = { locator->lists.items + lookup->list_start,
				      lookup->list_end - lookup->list_start };
	uint32_t callers = stack_table_add_callers(locator->table, list, err);
	if (callers == NO_INDEX || !lookup->is_list_lasting)
		return callers;
	struct callers_slot *slot =
		probe_callers(locator, lookup->hash.low, (uint32_t)lookup->hash.high);
	locator->callers_count += !slot->callers_plus_one;
	*slot = (struct callers_slot){ lookup->hash.low, (uint32_t)lookup->hash.high, callers + 1 };
	if (locator->callers_count <= locator->callers_mask / 8 * 5 ||
	    make_room_for_callers(locator))
		return callers;
	error_set_no_memory(err);
	return NO_INDEX;
}

/* The NH hash of UMAC: one multiplication for two words, and none waits for another. */
static inline struct wide hash_chain(const struct locator *locator, struct words chain)
{
	if (UNLIKELY(chain.count > LONGEST_QUICKLY_HASHED))
		return hash_bytes_wide(chain.data, chain.count * 8);
	if (chain.count < 2)
		return multiply_wide(chain.count ? words_at(chain, 0) + locator->hash_keys[0] : 0,
				     locator->hash_keys[1]);
	const uint64_t *keys = locator->hash_keys;
	struct wide sum = { chain.count, 0 };
	for (size_t i = 0; i < chain.count; i += 2) {
		/* An odd last word goes with the one before it. */
		size_t at = MIN(i, chain.count - 2);
		struct wide product = multiply_wide(
			load_u64(chain.data + 8 * at, HOST_BIG_ENDIAN) + keys[i],
			load_u64(chain.data + 8 * at + 8, HOST_BIG_ENDIAN) + keys[i + 1]);
		sum.low += product.low;
		sum.high += product.high;
	}
	return sum;
}

/* The three steps. Each starts to load what the next one needs. */

static inline void find_keys(const struct locator *locator, const struct stack_query *query,
			     struct lookup *lookup)
{
	struct words chain = query->chain;
	struct chain_frame leaf = { .mode = query->mode };
	next_frame(&chain, &leaf);
	lookup->leaf = leaf;
	lookup->callers = chain;
	__builtin_prefetch(&locator->addresses[address_index(address_key(query, leaf))]);

	/* The leaf varies far more than its callers do, so it is left out of the hash. */
	struct wide hash = hash_chain(locator, chain);
	uint64_t context =
		query->user->version + 3 * query->kernel->version + 2 * (uint64_t)leaf.mode;
	lookup->hash = (struct wide){ hash_u64(hash.low ^ (chain.count ? context : 0)),
				      hash.high + chain.big_endian };
	__builtin_prefetch(&locator->callers[lookup->hash.low & locator->callers_mask]);
}

static inline bool ask_caches(struct locator *locator, struct stack_query *query,
			      struct lookup *lookup, struct error *err)
{
	if ((query->leaf = cached_location(locator, query, lookup->leaf)) == NO_INDEX) {
		if (!locate(locator->table, query, lookup->leaf, &lookup->missed_leaf, err))
			return false;
		stack_table_prefetch(locator->table, &lookup->missed_leaf.location);
	}
	query->callers = probe_callers(locator, lookup->hash.low, (uint32_t)lookup->hash.high)
				 ->callers_plus_one -
			 1;
	return query->callers != NO_INDEX || list_callers(locator, query, lookup, err);
}

static inline bool ask_table(struct locator *locator, struct stack_query *query,
			     const struct lookup *lookup, struct error *err)
{
	return (query->leaf != NO_INDEX ||
		(query->leaf = add_location(locator, query, lookup->leaf, &lookup->missed_leaf,
					    err)) != NO_INDEX) &&
	       (query->callers != NO_INDEX ||
		(query->callers = add_callers(locator, lookup, err)) != NO_INDEX);
}

bool locator_find(struct locator *locator, struct stack_query *queries, size_t count,
		  struct error *err)
{
	locator->lists.count = 0;
	for (size_t i = 0; i < count; i++)
		find_keys(locator, &queries[i], &locator->lookups[i]);
	for (size_t i = 0; i < count; i++)
		if (!ask_caches(locator, &queries[i], &locator->lookups[i], err))
			return false;
	for (size_t i = 0; i < count; i++)
		if (!ask_table(locator, &queries[i], &locator->lookups[i], err))
			return false;
	return true;
}
