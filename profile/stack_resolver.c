#include "profile/stack_resolver.h"

#include <stdlib.h>

enum {
	ADDRESS_SLOTS = 1 << 13,
	FEWEST_CHAIN_SLOTS = 1 << 8,
	MOST_CHAIN_SLOTS = 1 << 19,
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

static uint32_t resolve(struct stack_resolver *resolver, const struct chain_origin *origin,
			struct chain_frame frame, bool *is_lasting, struct error *err)
{
	bool in_kernel = frame.mode == MODE_KERNEL || frame.mode == MODE_GUEST_KERNEL;
	struct summary_location location = { .kind = in_kernel ? LOCATION_KERNEL : LOCATION_USER,
					     .is_caller = frame.is_caller,
					     .module = NO_INDEX,
					     .offset = frame.address - frame.is_caller,
					     .address = frame.address };
	uint64_t valid_until = UINT64_MAX;
	struct module *module = NULL;
	if (frame.address == CHAIN_TRUNCATED) {
		location =
			(struct summary_location){ .kind = LOCATION_TRUNCATED, .module = NO_INDEX };
	} else if ((module = find_module(resolver, origin->thread, frame.mode, location.offset,
					 &location.offset))) {
		const struct module_info *info = module_info(module);
		location.module = info->index;
		location.kind = info->kind == MODULE_KERNEL ? LOCATION_KERNEL
				: info->kind == MODULE_JIT  ? LOCATION_JIT
							    : LOCATION_USER;
		if (info->kind == MODULE_JIT &&
		    !module_pin(module, &location.offset, origin->time, &valid_until, err))
			return NO_INDEX;
	} else if (!resolver->keep_unmapped_addresses) {
		location = (struct summary_location){ .kind = location.kind, .module = NO_INDEX };
	}

	*is_lasting = valid_until == UINT64_MAX;
	uint32_t number = intern_location(resolver, location);
	if (number == NO_INDEX)
		error_set_no_memory(err);
	return number;
}

static uint64_t address_tag(const struct stack_resolver *resolver, const struct thread *thread,
			    struct chain_frame frame)
{
	uint64_t version = frame.mode == MODE_KERNEL ? machine_kernel_version(resolver->machine)
						     : machine_space_version(thread);
	return version << 4 | (uint64_t)frame.mode << 1 | frame.is_caller;
}

static uint32_t add_frame(struct stack_resolver *resolver, const struct chain_origin *origin,
			  uint32_t callers, struct chain_frame frame, struct error *err)
{
	uint64_t tag = address_tag(resolver, origin->thread, frame);
	struct address_slot *slot =
		&resolver->addresses[hash_u64(frame.address ^ tag << 40) % ADDRESS_SLOTS];
	uint32_t location = slot->location;
	if (slot->address != frame.address || slot->tag != tag) {
		bool is_lasting = false;
		location = resolve(resolver, origin, frame, &is_lasting, err);
		if (location == NO_INDEX)
			return NO_INDEX;
		/* An address of unknown mode depends on two versions, and the tag holds one. */
		if (is_lasting && frame.mode != MODE_UNKNOWN)
			*slot = (struct address_slot){ frame.address, tag, location };
		resolver->is_lasting &= is_lasting;
	}
	return summary_add_stack(resolver->index, callers, location, err);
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
static bool next_frame(struct words *chain, struct chain_frame *frame)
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

static bool walk_callers(struct stack_resolver *resolver, const struct chain_origin *origin,
			 struct words callers, enum cpu_mode mode, uint32_t *stack,
			 struct error *err)
{
	if (!ARRAY_RESERVE(&resolver->frames, callers.count))
		return FAIL_MEMORY(err);
	size_t count = 0;
	for (struct chain_frame frame = { 0, mode, true }; next_frame(&callers, &frame);
	     frame.is_caller = true)
		resolver->frames.items[count++] = frame;

	*stack = NO_INDEX;
	while (count--) {
		*stack = add_frame(resolver, origin, *stack, resolver->frames.items[count], err);
		if (*stack == NO_INDEX)
			return false;
	}
	return true;
}

static struct chain_slot *probe_chains(const struct stack_resolver *resolver, uint64_t low,
				       uint32_t high)
{
	for (size_t at = low;; at++) {
		struct chain_slot *slot = &resolver->chains[at & resolver->chain_mask];
		if (!slot->stack_plus_one || (slot->hash_low == low && slot->hash_high == high))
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
	struct chain_slot *grown = calloc(2 * capacity, sizeof *grown);
	if (!grown)
		return false;
	resolver->chains = grown;
	resolver->chain_mask = 2 * capacity - 1;
	for (size_t i = 0; i < capacity; i++)
		if (old[i].stack_plus_one)
			*probe_chains(resolver, old[i].hash_low, old[i].hash_high) = old[i];
	free(old);
	return true;
}

/* The leaf varies far more than its callers do, so it is left out of the hash. */
static bool find_callers(struct stack_resolver *resolver, const struct chain_origin *origin,
			 struct words callers, enum cpu_mode mode, uint32_t *stack,
			 struct error *err)
{
	uint64_t seed =
		hash_u64(machine_space_version(origin->thread)) +
		(machine_kernel_version(resolver->machine) << 4 | mode << 1 | callers.big_endian);
	struct wide_hash hash = hash_bytes_wide(callers.data, callers.count * 8);
	hash.low ^= hash_u64(seed);
	struct chain_slot *slot = probe_chains(resolver, hash.low, (uint32_t)hash.high);
	*stack = slot->stack_plus_one - 1;
	if (slot->stack_plus_one)
		return true;

	resolver->is_lasting = true;
	if (!walk_callers(resolver, origin, callers, mode, stack, err))
		return false;
	if (!resolver->is_lasting || *stack == NO_INDEX)
		return true;
	*slot = (struct chain_slot){ hash.low, (uint32_t)hash.high, *stack + 1 };
	return ++resolver->chain_count <= resolver->chain_mask / 8 * 5 ||
	       make_room_for_chains(resolver) || FAIL_MEMORY(err);
}

uint32_t stack_resolver_add(struct stack_resolver *resolver, const struct chain_origin *origin,
			    struct words chain, struct error *err)
{
	struct chain_frame leaf = { .mode = origin->mode };
	next_frame(&chain, &leaf);
	uint32_t callers = NO_INDEX;
	if (chain.count && !find_callers(resolver, origin, chain, leaf.mode, &callers, err))
		return NO_INDEX;
	return add_frame(resolver, origin, callers, leaf, err);
}
