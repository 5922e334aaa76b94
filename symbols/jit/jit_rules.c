/*
 * jit_rules: unwind rules for generated code, from a process's dumps, then its map, then its
 * ancestors'. Most such code has none, and is left to its frame pointer.
 */
#include "symbols/find/process_files.h"
#include "symbols/jit/jit_known.h"
#include "symbols/jit/jit_module.h"

enum {
	MOST_FRUITLESS_PEEKS = 1000,
};

struct search {
	struct jit_moment moment;
	bool is_listed; /* a file has the code, with or without a rule */
	bool is_lasting;
	const struct unwind_rule *rule;
};

static uint16_t recorded_machine(const struct recording *recording)
{
	static const struct {
		const char *name;
		uint16_t number;
	} machines[] = {
		{ "x86_64", EM_X86_64 }, { "i686", EM_386 },	    { "i386", EM_386 },
		{ "arm64", EM_AARCH64 }, { "aarch64", EM_AARCH64 }, { "s390x", EM_S390 },
	};
	for (size_t i = 0; recording->arch && i < COUNT_OF(machines); i++)
		if (!strcmp(recording->arch, machines[i].name))
			return machines[i].number;
	return EM_NONE;
}

static bool take_range(struct search *search, const struct module_set *set, struct jit_file *file,
		       const struct jit_range *range, struct error *err)
{
	struct jit_code *code = &file->code;
	struct jit_machine machine = { code->dump.machine, code->dump.big_endian };
	if (!machine.number) /* as in Python's dumps */
		machine.number = recorded_machine(set->recording);
	uint64_t size = range->end - range->start, offset = search->moment.address - range->start;
	search->is_listed = true;
	if (!file->is_dump || code->has_known_code)
		search->rule = jit_known_by_name(
			machine.number, code->functions.items[range->value].name, size, offset);
	/* Known code is never replaced. */
	search->is_lasting |= search->rule != NULL;
	return search->rule || jit_unwind_find(&code->unwind, machine, range->value, size, offset,
					       &search->rule, err);
}

/* Whether the dump has at most one function at the address, whatever the time. */
static bool is_settled(const struct jit_file *dump, uint64_t address)
{
	struct jit_match first = jit_ranges_find(&dump->code.ranges, address, 0);
	struct jit_match last = jit_ranges_find(&dump->code.ranges, address, UINT64_MAX);
	return last.current == (first.current ? first.current : first.next);
}

static bool search_dumps(struct search *search, struct jit_module *owner, struct error *err)
{
	struct jit_moment moment = search->moment;
	if (!jit_read_dumps(owner, moment.time, err))
		return false;
	for (size_t i = owner->dumps.count; i-- > 0;) {
		struct jit_file *dump = &owner->dumps.items[i];
		const struct jit_range *range = jit_file_find(dump, moment.address, moment.time);
		search->is_lasting &= owner->dumps_read_until == UINT64_MAX &&
				      is_settled(dump, moment.address) &&
				      (range || !jit_file_find(dump, moment.address, UINT64_MAX));
		if (range)
			return take_range(search, owner->module.set, dump, range, err);
	}
	return true;
}

/* Maps can be huge, so only those that may give a rule are read for one. */
static bool update_map(struct jit_module *owner, uint64_t time, struct error *err)
{
	const struct module_set *set = owner->module.set;
	struct jit_file *map = &owner->map;
	uint64_t until = owner->map_read_until;
	if (!jit_is_due(set, time, &until))
		return true;
	if (owner->map_kind != JIT_MAP_WITH_KNOWN_CODE &&
	    !jit_file_find_map_kind(map, set, &owner->map_kind, err))
		return false;
	if (owner->map_kind == JIT_MAP_WITH_KNOWN_CODE && !jit_file_read(map, set, err))
		return false;
	owner->map_read_until = until;
	return true;
}

static bool search_map(struct search *search, struct jit_module *owner, struct error *err)
{
	if (owner->map_kind != JIT_MAP_WITH_KNOWN_CODE)
		return true;
	const struct jit_range *range = jit_file_find(&owner->map, search->moment.address, 0);
	return !range || take_range(search, owner->module.set, &owner->map, range, err);
}

static bool search_family(struct search *search, struct jit_module *owner, struct error *err)
{
	for (size_t depth = 0; owner && depth <= JIT_ANCESTOR_LIMIT; depth++) {
		if (!search_dumps(search, owner, err) ||
		    !update_map(owner, search->moment.time, err) ||
		    (!search->is_listed && !search_map(search, owner, err)))
			return false;
		if (!jit_ranges_index(&owner->own_mappings))
			return FAIL_MEMORY(err);
		struct jit_moment *moment = &search->moment;
		if (search->is_listed ||
		    jit_ranges_find(&owner->own_mappings, moment->address, moment->time).current)
			break;
		moment->time = MIN(moment->time, owner->forked_at);
		owner = owner->parent;
	}
	return true;
}

/* Python keeps the end of its dump in a buffer until it exits, but its code can be looked at. */
static void peek_at_code(struct search *search, struct jit_module *self)
{
	const struct module_set *set = self->module.set;
	if (!set->options->live || !self->dumps.count ||
	    self->fruitless_peeks == MOST_FRUITLESS_PEEKS ||
	    recorded_machine(set->recording) != EM_X86_64)
		return;
	uint8_t slot[JIT_SLOT_SIZE];
	uint64_t offset = search->moment.address % sizeof slot;
	if (process_read_memory(self->map.pid, search->moment.address - offset, slot, sizeof slot))
		search->rule = jit_known_by_bytes(slot, offset);
	search->is_lasting |= search->rule != NULL;
	self->fruitless_peeks = search->rule ? 0 : self->fruitless_peeks + 1;
}

/* As far as the files were read. While recording, only a map that was seen tells of the future. */
static bool lacks_rules(const struct jit_module *self)
{
	if (self->parent || self->map_kind == JIT_MAP_WITH_KNOWN_CODE)
		return false;
	if (self->module.set->options->live)
		return self->map_kind == JIT_MAP_PLAIN && !self->dumps.count;
	for (size_t i = 0; i < self->dumps.count; i++) {
		const struct jit_code *code = &self->dumps.items[i].code;
		if (code->has_known_code || code->unwind.tables.entries.count)
			return false;
	}
	return self->map_read_until;
}

bool jit_find_rule(struct module *module, uint64_t address, uint64_t time,
		   const struct unwind_rule **rule, bool *is_lasting, struct error *err)
{
	struct jit_module *self = (struct jit_module *)module;
	pthread_mutex_t *lock = &module->set->jit->lock;
	*rule = NULL;
	*is_lasting = self->seems_without_rules && !jit_may_be_running(module->set);
	if (*is_lasting)
		return true;
	/* The recorder does not wait in vain while a large map is read for its names. */
	if (!self->seems_without_rules || !module->set->options->live)
		pthread_mutex_lock(lock);
	else if (pthread_mutex_trylock(lock))
		return true;

	struct search search = { { address, time }, .is_lasting = true };
	bool ok = search_family(&search, self, err);
	if (ok && !search.is_listed)
		peek_at_code(&search, self);
	self->seems_without_rules = ok && lacks_rules(self);
	pthread_mutex_unlock(lock);
	*rule = search.rule;
	*is_lasting = search.is_lasting;
	return ok;
}
