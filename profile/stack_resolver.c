#include "profile/stack_resolver.h"

#include <stdlib.h>

enum {
	ADDRESS_SLOTS = 1 << 13,
	FEWEST_CHAIN_SLOTS = 1 << 8,
	MOST_CHAIN_SLOTS = 1 << 19,
	MOST_SHORTER_CHAINS = 3,
	QUEUE_LENGTH = 8,
	LONGEST_QUEUED_CHAIN = 136,
	SHORTEST_CACHED_CHAIN = 4, /* words; a shorter one is quicker to take frame by frame */
};

/* An address of a chain, with all that decides what it means. */
struct chain_frame {
	uint64_t address;
	enum cpu_mode mode;
	bool is_caller;
};

struct address_slot {
	uint64_t address;
	uint64_t tag; /* see address_tag(); 0 marks a free slot */
	uint32_t location;
};

/* The chain is not kept: among billions of them, 96 bits of hash are not expected to collide. */
struct chain_slot {
	uint64_t hash_low;
	uint32_t hash_high;
	uint32_t stack_plus_one;
};

/* A chain whose lookups have begun: their memory is on its way. */
struct lookup {
	struct thread thread;
	uint64_t time;
	uint64_t space_version, kernel_version;
	struct chain_frame leaf;
	struct words callers;
	struct chain_slot key; /* of the callers, if they are long enough to be cached */
};

struct queued_sample {
	struct lookup lookup;
	struct row_addition addition;
	uint64_t callers[LONGEST_QUEUED_CHAIN];
};

struct stack_resolver {
	struct machine *machine;
	struct summary_index *index;
	bool keep_unmapped_addresses;

	/* For each module and kind of frame, from an offset to its location. */
	ARRAY(struct map) locations;

	ARRAY(struct chain_frame) frames;
	bool is_lasting; /* no JIT code met since it was set is due to be replaced */

	struct chain_slot *chains;
	size_t chain_mask, chain_count;
	struct address_slot addresses[ADDRESS_SLOTS];

	struct queued_sample queue[QUEUE_LENGTH];
	size_t queued, taken; /* ever */
};

struct stack_resolver *stack_resolver_new(struct machine *machine, struct summary_index *index,
					  bool keep_unmapped_addresses, struct error *err)
{
	struct stack_resolver *resolver = calloc(1, sizeof *resolver);
	if (!resolver ||
	    !(resolver->chains = calloc(FEWEST_CHAIN_SLOTS, sizeof *resolver->chains))) {
		free(resolver);
		error_set_no_memory(err);
		return NULL;
	}
	resolver->chain_mask = FEWEST_CHAIN_SLOTS - 1;
	resolver->machine = machine;
	resolver->index = index;
	resolver->keep_unmapped_addresses = keep_unmapped_addresses;
	return resolver;
}

void stack_resolver_free(struct stack_resolver *resolver)
{
	if (!resolver)
		return;
	for (size_t i = 0; i < resolver->locations.count; i++)
		map_free(&resolver->locations.items[i]);
	free(resolver->locations.items);
	free(resolver->frames.items);
	free(resolver->chains);
	free(resolver);
}

static uint32_t intern_location(struct stack_resolver *resolver, struct summary_location location)
{
	/* A module has one kind; where there is none, the kind takes its place. */
	size_t group = location.module == NO_INDEX
			       ? location.kind
			       : LOCATION_TRUNCATED + 1 + (size_t)location.module;
	group = 2 * group + location.is_caller;
	while (resolver->locations.count <= group)
		if (!ARRAY_PUSH(&resolver->locations, (struct map){ 0 }))
			return NO_INDEX;

	struct summary *summary = resolver->index->summary;
	struct map *by_offset = &resolver->locations.items[group];
	uint32_t number = map_get(by_offset, location.offset);
	if (number != NO_INDEX)
		return number;
	number = (uint32_t)summary->locations.count;
	bool added = ARRAY_PUSH(&summary->locations, location) &&
		     map_put(by_offset, location.offset, number);
	return added ? number : NO_INDEX;
}

static struct module *find_module(struct stack_resolver *resolver, const struct thread *thread,
				  enum cpu_mode mode, uint64_t address, uint64_t *offset)
{
	struct module *module = NULL;
	if (mode == MODE_USER || mode == MODE_UNKNOWN)
		module = machine_locate_user(resolver->machine, thread, address, offset);
	if (mode == MODE_KERNEL || (mode == MODE_UNKNOWN && !module))
		module = machine_locate_kernel(resolver->machine, address, offset);
	return module;
}

static uint32_t resolve(struct stack_resolver *resolver, const struct lookup *lookup,
			struct chain_frame frame, bool *is_lasting, struct error *err)
{
	bool in_kernel = frame.mode == MODE_KERNEL || frame.mode == MODE_GUEST_KERNEL;
	struct summary_location location = { .kind = in_kernel ? LOCATION_KERNEL : LOCATION_USER,
					     .is_caller = frame.is_caller,
					     .module = NO_INDEX,
					     .offset = frame.address - frame.is_caller,
					     .address = frame.address };
	*is_lasting = true;
	struct module *module = NULL;
	if (frame.address == CHAIN_TRUNCATED) {
		location =
			(struct summary_location){ .kind = LOCATION_TRUNCATED, .module = NO_INDEX };
	} else if ((module = find_module(resolver, &lookup->thread, frame.mode, location.offset,
					 &location.offset))) {
		const struct module_info *info = module_info(module);
		location.module = info->index;
		location.kind = info->kind == MODULE_KERNEL ? LOCATION_KERNEL
				: info->kind == MODULE_JIT  ? LOCATION_JIT
							    : LOCATION_USER;
		if (info->kind == MODULE_JIT &&
		    !module_pin(module, &location.offset, lookup->time, is_lasting, err))
			return NO_INDEX;
	} else if (!resolver->keep_unmapped_addresses) {
		location = (struct summary_location){ .kind = location.kind, .module = NO_INDEX };
	}

	uint32_t number = intern_location(resolver, location);
	if (number == NO_INDEX)
		error_set_no_memory(err);
	return number;
}

static inline uint64_t address_tag(const struct lookup *lookup, struct chain_frame frame)
{
	uint64_t version =
		frame.mode == MODE_KERNEL ? lookup->kernel_version : lookup->space_version;
	return version << 4 | (uint64_t)frame.mode << 1 | frame.is_caller;
}

static inline struct address_slot *address_slot(struct stack_resolver *resolver, uint64_t address,
						uint64_t tag)
{
	return &resolver->addresses[hash_u64(address ^ tag << 40) % ADDRESS_SLOTS];
}

static inline uint32_t find_location(struct stack_resolver *resolver, const struct lookup *lookup,
				     struct chain_frame frame, struct error *err)
{
	uint64_t tag = address_tag(lookup, frame);
	struct address_slot *slot = address_slot(resolver, frame.address, tag);
	if (slot->address == frame.address && slot->tag == tag)
		return slot->location;

	bool is_lasting = false;
	uint32_t location = resolve(resolver, lookup, frame, &is_lasting, err);
	/* An address of unknown mode depends on two versions, and the tag holds one. */
	if (is_lasting && location != NO_INDEX && frame.mode != MODE_UNKNOWN)
		*slot = (struct address_slot){ frame.address, tag, location };
	resolver->is_lasting &= is_lasting;
	return location;
}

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
		return MODE_HYPERVISOR; /* like it, nothing that the host's mappings describe */
	}
}

/* Moves `frame` on to the next address of `chain`, and takes what it passes off the chain. */
static inline bool next_frame(struct words *chain, struct chain_frame *frame)
{
	while (chain->count) {
		uint64_t word = words_at(*chain, 0);
		chain->data += 8;
		chain->count--;
		if (word < CHAIN_FIRST_MARKER) {
			frame->address = word;
			return true;
		}
		frame->mode = mode_after(word);
		frame->is_caller = false;
	}
	return false;
}

static inline struct chain_slot *probe_chains(const struct stack_resolver *resolver,
					      struct chain_slot key)
{
	for (size_t at = key.hash_low;; at++) {
		struct chain_slot *slot = &resolver->chains[at & resolver->chain_mask];
		if (!slot->stack_plus_one ||
		    (slot->hash_low == key.hash_low && slot->hash_high == key.hash_high))
			return slot;
	}
}

/* Grows up to a limit, and then starts afresh: most entries are of mappings that are gone. */
static bool make_room_for_chains(struct stack_resolver *resolver)
{
	size_t capacity = resolver->chain_mask + 1;
	struct chain_slot *old = resolver->chains;
	if (capacity == MOST_CHAIN_SLOTS) {
		memset(old, 0, capacity * sizeof *old);
		resolver->chain_count = 0;
		return true;
	}
	struct chain_slot *grown = array_new_table(2 * capacity, sizeof *grown);
	if (!grown)
		return false;
	resolver->chains = grown;
	resolver->chain_mask = 2 * capacity - 1;
	for (size_t i = 0; i < capacity; i++)
		if (old[i].stack_plus_one)
			*probe_chains(resolver, old[i]) = old[i];
	free(old);
	return true;
}

static bool remember_chain(struct stack_resolver *resolver, struct chain_slot key, uint32_t stack)
{
	key.stack_plus_one = stack + 1;
	*probe_chains(resolver, key) = key;
	return ++resolver->chain_count <= resolver->chain_mask / 8 * 5 ||
	       make_room_for_chains(resolver);
}

/* `mode` is that of the frame that they called. */
static inline struct chain_slot key_of_callers(const struct lookup *lookup, struct words callers,
					       enum cpu_mode mode)
{
	uint64_t seed = hash_u64(lookup->space_version) +
			(lookup->kernel_version << 4 | mode << 1 | callers.big_endian);
	struct wide_hash hash = hash_bytes_wide(callers.data, callers.count * 8);
	return (struct chain_slot){ hash.low ^ hash_u64(seed), (uint32_t)hash.high, 0 };
}

/*
 * For callers that the cache lacks. A new chain is mostly a known one and a frame or
 * two, so a few shorter ones are tried before the rest is taken frame by frame.
 */
static bool add_callers(struct stack_resolver *resolver, const struct lookup *lookup,
			uint32_t *stack, struct error *err)
{
	struct words callers = lookup->callers;
	if (!ARRAY_RESERVE(&resolver->frames, callers.count))
		return FAIL_MEMORY(err);
	struct chain_slot keys[MOST_SHORTER_CHAINS + 1] = { lookup->key };
	size_t count = 0, key_count = callers.count >= SHORTEST_CACHED_CHAIN;
	*stack = NO_INDEX;
	for (struct chain_frame frame = { 0, lookup->leaf.mode, true };
	     *stack == NO_INDEX && next_frame(&callers, &frame); frame.is_caller = true) {
		resolver->frames.items[count++] = frame;
		if (key_count == count && key_count < COUNT_OF(keys) &&
		    callers.count >= SHORTEST_CACHED_CHAIN) {
			keys[key_count] = key_of_callers(lookup, callers, frame.mode);
			*stack = probe_chains(resolver, keys[key_count++])->stack_plus_one - 1;
		}
	}

	resolver->is_lasting = true;
	while (count--) {
		uint32_t location =
			find_location(resolver, lookup, resolver->frames.items[count], err);
		if (location == NO_INDEX || (*stack = summary_add_stack(resolver->index, *stack,
									location, err)) == NO_INDEX)
			return false;
		if (count < key_count && resolver->is_lasting &&
		    !remember_chain(resolver, keys[count], *stack))
			return FAIL_MEMORY(err);
	}
	return true;
}

static inline void begin_lookup(struct stack_resolver *resolver, const struct chain_origin *origin,
				struct words chain, struct lookup *lookup)
{
	struct chain_frame leaf = { .mode = origin->mode };
	next_frame(&chain, &leaf);
	lookup->thread = *origin->thread;
	lookup->time = origin->time;
	lookup->space_version = machine_space_version(origin->thread);
	lookup->kernel_version = machine_kernel_version(resolver->machine);
	lookup->leaf = leaf;
	lookup->callers = chain;
	__builtin_prefetch(address_slot(resolver, leaf.address, address_tag(lookup, leaf)));

	/* The leaf varies far more than its callers do, so it is left out of the hash. */
	if (chain.count >= SHORTEST_CACHED_CHAIN) {
		lookup->key = key_of_callers(lookup, chain, leaf.mode);
		__builtin_prefetch(&resolver->chains[lookup->key.hash_low & resolver->chain_mask]);
	}
}

static inline bool end_lookup(struct stack_resolver *resolver, const struct lookup *lookup,
			      struct stack_node *leaf, struct error *err)
{
	size_t count = lookup->callers.count;
	leaf->location = find_location(resolver, lookup, lookup->leaf, err);
	if (leaf->location == NO_INDEX)
		return false;
	leaf->parent = count >= SHORTEST_CACHED_CHAIN
			       ? probe_chains(resolver, lookup->key)->stack_plus_one - 1
			       : NO_INDEX;
	return leaf->parent != NO_INDEX || !count ||
	       add_callers(resolver, lookup, &leaf->parent, err);
}

static inline bool take_queued(struct stack_resolver *resolver, struct error *err)
{
	struct queued_sample *sample = &resolver->queue[resolver->taken++ % QUEUE_LENGTH];
	return end_lookup(resolver, &sample->lookup, &sample->addition.leaf, err) &&
	       summary_queue_row(resolver->index, &sample->addition, err);
}

bool stack_resolver_flush(struct stack_resolver *resolver, struct error *err)
{
	while (resolver->taken != resolver->queued)
		if (!take_queued(resolver, err))
			return false;
	return true;
}

uint32_t stack_resolver_add(struct stack_resolver *resolver, const struct chain_origin *origin,
			    struct words chain, const struct summary_row *row, struct error *err)
{
	struct lookup lookup = { 0 };
	struct row_addition addition = { .row = *row };
	begin_lookup(resolver, origin, chain, &lookup);
	bool ok = stack_resolver_flush(resolver, err) &&
		  end_lookup(resolver, &lookup, &addition.leaf, err);
	return ok ? summary_add_row(resolver->index, &addition, err) : NO_INDEX;
}

bool stack_resolver_queue(struct stack_resolver *resolver, const struct chain_origin *origin,
			  struct words chain, const struct summary_row *row, struct error *err)
{
	/* The next sample may end an exec, and so change the mappings without a record. */
	if (UNLIKELY(chain.count > LONGEST_QUEUED_CHAIN || machine_is_in_exec(origin->thread)))
		return stack_resolver_add(resolver, origin, chain, row, err) != NO_INDEX;
	if (resolver->queued - resolver->taken == QUEUE_LENGTH && !take_queued(resolver, err))
		return false;
	struct queued_sample *sample = &resolver->queue[resolver->queued++ % QUEUE_LENGTH];
	struct words *callers = &sample->lookup.callers;
	begin_lookup(resolver, origin, chain, &sample->lookup);
	callers->data = memcpy(sample->callers, callers->data, callers->count * 8);
	sample->addition.row = *row;
	return true;
}
