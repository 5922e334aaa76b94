#include "profile/resolver.h"

#include "profile/chain.h"
#include "profile/locator.h"
#include "profile/naming.h"
#include "profile/weights.h"

#include <stdio.h>
#include <stdlib.h>

enum {
	THREAD_SLOTS = 64,
	CHAIN_ROOM = 2 * CHAIN_MOST_ENTRIES,
};

struct thread_slot {
	uint64_t key;
	uint64_t run; /* the history may have grown since an earlier one */
	struct thread_state state;
};

/* What a resolved sample points to, until its group has been handed over. */
struct sample_parts {
	struct record record;
	struct address_space user, kernel;
	struct stack_lookup lookup;
	uint64_t lone_frame;
	bool is_repeat; /* of the sample before, for another event */
};

struct resolver {
	const struct resolver_setup *setup;
	unsigned worker;
	enum resolution resolution;
	bool is_filtered;

	struct stack_table table;
	struct chain_builder *chains; /* NULL until it is needed, as is the locator */
	struct locator *locator;
	struct intern made_up_comms;
	uint64_t runs;
	struct thread_slot threads[THREAD_SLOTS];

	/* The group that is being gathered. */
	size_t count, room_used;
	const struct timed_record *last_record;
	struct resolved_sample samples[MOST_IN_GROUP];
	struct sample_parts parts[MOST_IN_GROUP];
	uint64_t room[CHAIN_ROOM];
};

struct resolver *resolver_new(const struct resolver_setup *setup, unsigned worker,
			      struct error *err)
{
	struct resolver *resolver = calloc(1, sizeof *resolver);
	if (!resolver) {
		error_set_no_memory(err);
		return NULL;
	}
	resolver->setup = setup;
	resolver->worker = worker;
	resolver->is_filtered = filter_is_set(setup->filter);
	for (size_t i = 0; i < setup->sink_count; i++) {
		resolver->resolution = MAX(resolver->resolution, setup->sinks[i].resolution);
		resolver->table.keeps_addresses |= setup->sinks[i].needs_addresses;
	}
	return resolver;
}

void resolver_drop_caches(struct resolver *resolver)
{
	chain_builder_free(resolver->chains);
	locator_free(resolver->locator);
	resolver->chains = NULL;
	resolver->locator = NULL;
}

void resolver_free(struct resolver *resolver)
{
	if (!resolver)
		return;
	resolver_drop_caches(resolver);
	stack_table_free(&resolver->table);
	intern_free(&resolver->made_up_comms);
	free(resolver);
}

struct stack_table resolver_take_table(struct resolver *resolver)
{
	struct stack_table table = resolver->table;
	resolver_drop_caches(resolver);
	resolver->table = (struct stack_table){ 0 };
	return table;
}

/* What perf calls a thread whose name it does not know. NULL when memory runs out. */
static const char *make_up_comm(struct resolver *resolver, int32_t tid)
{
	char name[16];
	snprintf(name, sizeof name, ":%d", tid);
	return intern_keep(&resolver->made_up_comms, tid ? name : "swapper");
}

static const struct thread_state *find_thread(struct resolver *resolver,
					      const struct sample *sample, struct moment at)
{
	uint64_t key = pair_key(sample->pid, sample->tid);
	struct thread_slot *slot = &resolver->threads[(uint32_t)sample->tid % THREAD_SLOTS];
	if (LIKELY(slot->key == key && slot->run == resolver->runs &&
		   !moment_before(at, slot->state.holds.from) &&
		   moment_before(at, slot->state.holds.until)))
		return &slot->state;
	*slot = (struct thread_slot){ key, resolver->runs,
				      history_look_up(resolver->setup->history, sample->pid,
						      sample->tid, at) };
	if (!slot->state.comm)
		slot->state.comm = make_up_comm(resolver, sample->tid);
	return &slot->state;
}

/* Only a sample in the kernel whose user registers are not yet the new program's is in the exec. */
static struct address_space user_space_for(const struct resolver *resolver,
					   const struct address_space *space,
					   const struct record *record)
{
	uint64_t pc;
	bool is_in_exec = space->before_exec && (record->raw.misc & MISC_CPU_MODE) != MODE_USER &&
			  chain_user_pc(resolver->chains, record, &pc) &&
			  !mapping_tree_find(space->mappings, pc);
	return is_in_exec ? *space : address_space_after_exec(*space);
}

static bool has_address(struct words chain)
{
	for (size_t i = 0; i < chain.count; i++)
		if (words_at(chain, i) < CHAIN_FIRST_MARKER)
			return true;
	return false;
}

static void begin_lookup(const struct resolver *resolver, struct resolved_sample *sample,
			 struct sample_parts *parts)
{
	const struct record *record = &parts->record;
	if (!has_address(sample->chain)) {
		parts->lone_frame = record->sample.ip < CHAIN_FIRST_MARKER ? record->sample.ip : 0;
		sample->chain = words_of(&parts->lone_frame, 1);
	}
	parts->lookup.user = &parts->user;
	parts->lookup.kernel = &parts->kernel;
	parts->lookup.time = record->sample.time;
	locator_begin(resolver->locator, sample->chain, record->raw.misc & MISC_CPU_MODE,
		      &parts->lookup);
}

static bool end_lookups(struct resolver *resolver, size_t count, struct error *err)
{
	for (size_t i = 0; i < count; i++) {
		struct resolved_sample *sample = &resolver->samples[i];
		if (UNLIKELY(resolver->parts[i].is_repeat)) {
			sample->callers = sample[-1].callers;
			sample->leaf = sample[-1].leaf;
		} else if (!locator_end(resolver->locator, &resolver->parts[i].lookup,
					&sample->callers, &sample->leaf, err)) {
			return false;
		}
	}
	return true;
}

static bool hand_over(struct resolver *resolver, const struct sample_run *run, struct error *err)
{
	struct sample_group group = { resolver->samples, resolver->count, resolver->worker,
				      &resolver->table,	 run->first_time, run->output };
	resolver->count = resolver->room_used = 0;
	resolver->last_record = NULL;
	if (resolver->resolution >= RESOLVE_STACK && !end_lookups(resolver, group.count, err))
		return false;
	if (resolver->resolution >= RESOLVE_NAMES && !name_locations(&resolver->table, 1, err))
		return false;
	const struct resolver_setup *setup = resolver->setup;
	for (size_t i = 0; group.count && i < setup->sink_count; i++)
		if (!setup->sinks[i].take(setup->sinks[i].context, &group, err))
			return false;
	return true;
}

/* Fills in what all the events of one record share. Clears `is_kept` if the filter drops it. */
static bool resolve_record(struct resolver *resolver, const struct settled_sample *settled,
			   uint64_t first_time, bool *is_kept, struct error *err)
{
	const struct resolver_setup *setup = resolver->setup;
	struct resolved_sample *sample = &resolver->samples[resolver->count];
	struct sample_parts *parts = &resolver->parts[resolver->count];
	struct record *record = &parts->record;
	if (!record_decode(&settled->record->raw, setup->recording->big_endian, record, err))
		return false;
	const struct thread_state *thread =
		find_thread(resolver, &record->sample, settled->record->moment);
	sample->record = record;
	sample->comm = thread->comm;
	if (UNLIKELY(settled->joined_chain.count)) {
		record->sample.callchain = settled->joined_chain;
		sample->comm = settled->comm_when_taken
				       ? settled->comm_when_taken
				       : make_up_comm(resolver, record->sample.tid);
	}
	if (!sample->comm)
		return FAIL_MEMORY(err);
	*is_kept = !resolver->is_filtered ||
		   filter_keeps(setup->filter, sample->comm, &record->sample, first_time);
	if (!*is_kept)
		return true;

	parts->user = user_space_for(resolver, &thread->user, record);
	parts->kernel = thread->kernel;
	uint64_t *room = resolver->room + resolver->room_used;
	if (!chain_build(resolver->chains, &parts->user, record, room, &sample->chain, &sample->cut,
			 err))
		return false;
	if (sample->chain.data == (const uint8_t *)room)
		resolver->room_used += sample->chain.count;
	if (resolver->resolution >= RESOLVE_STACK)
		begin_lookup(resolver, sample, parts);
	return true;
}

static inline bool add(struct resolver *resolver, const struct sample_run *run,
		       const struct settled_sample *settled, struct error *err)
{
	struct resolved_sample *sample = &resolver->samples[resolver->count];
	bool is_repeat = settled->record == resolver->last_record, is_kept = true;
	resolver->parts[resolver->count].is_repeat = is_repeat;
	if (UNLIKELY(is_repeat))
		*sample = sample[-1];
	else if (!resolve_record(resolver, settled, run->first_time, &is_kept, err))
		return false;
	if (!is_kept)
		return true;

	sample->place = (struct sample_place){ settled->record->moment, settled->part };
	sample->event = settled->event ? settled->event : sample->record->raw.event;
	sample->weight = settled->event
				 ? settled->weight
				 : weight_of_period(&sample->event->attr, &sample->record->sample);
	resolver->last_record = settled->record;
	bool has_room = ++resolver->count < MOST_IN_GROUP &&
			resolver->room_used <= CHAIN_ROOM - CHAIN_MOST_ENTRIES;
	return has_room || hand_over(resolver, run, err);
}

static bool make_caches(struct resolver *resolver, struct error *err)
{
	if (!resolver->chains &&
	    !(resolver->chains = chain_builder_new(resolver->setup->recording, err)))
		return false;
	return resolver->locator || resolver->resolution < RESOLVE_STACK ||
	       (resolver->locator = locator_new(&resolver->table, err));
}

bool resolver_run(struct resolver *resolver, const struct sample_run *run, struct error *err)
{
	resolver->runs++;
	resolver->count = resolver->room_used = 0;
	resolver->last_record = NULL;
	if (!make_caches(resolver, err))
		return false;
	struct settled_sample plain = { 0 };
	for (size_t position = 0; run->batch && (plain.record = batch_next(run->batch, &position));)
		if (!add(resolver, run, &plain, err))
			return false;
	for (size_t i = 0; i < run->count; i++)
		if (!add(resolver, run, &run->samples[i], err))
			return false;
	return hand_over(resolver, run, err);
}
