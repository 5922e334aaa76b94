#include "profile/resolver.h"

#include "base/threshold.h"
#include "profile/chain.h"
#include "profile/locator.h"
#include "profile/naming.h"
#include "profile/weights.h"

#include <stdio.h>
#include <stdlib.h>

enum {
	THREAD_SLOTS = 64,
	/* Of locations that nothing refers to. One that is forgotten is merely new again. */
	MOST_REMEMBERED = THRESHOLD(1 << 21, 64),
	LONGEST_CHAIN = CHAIN_MOST_ENTRIES + WAIT_MARK_WORDS,
	CHAIN_ROOM = 2 * LONGEST_CHAIN,
};

struct thread_slot {
	uint64_t key;
	uint64_t run; /* the history may have grown since an earlier one */
	struct thread_state state;
};

/* A sample on its way, with all that its resolved form points to. */
struct sample_parts {
	struct settled_sample settled;
	bool is_repeat; /* of the record before, for another event */
	struct record record;
	struct address_space user, kernel;
	uint64_t lone_frame;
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
	bool has_failed;
	struct error failure;
	struct thread_slot threads[THREAD_SLOTS];

	/* Each step is taken for a whole group before the next, so that waits for memory overlap.
	 */
	struct sample_parts parts[MOST_IN_GROUP];
	struct resolved_sample samples[MOST_IN_GROUP];
	struct sample_parts *parts_of[MOST_IN_GROUP]; /* of `samples`, which the filter has kept */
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
	/* Rounding loads modules, and a stream may give their build ids only after the samples. */
	resolver->table.rounds_offsets = setup->recording->layout != LAYOUT_PIPE;
	for (size_t i = 0; i < setup->sink_count; i++) {
		resolver->table.rounds_offsets &= setup->sinks[i].shows_only_names;
		resolver->resolution = MAX(resolver->resolution, setup->sinks[i].resolution);
		resolver->table.keeps_addresses |= setup->sinks[i].needs_addresses;
	}
	resolver->table.lacks_callers = resolver->resolution < RESOLVE_STACK;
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

void resolver_forget_locations(struct resolver *resolver)
{
	struct stack_table full = resolver_take_table(resolver);
	stack_table_free(&full);
	resolver->table.lacks_callers = true;
	intern_free(&resolver->made_up_comms);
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
static bool is_in_exec(const struct resolver *resolver, const struct sample_parts *parts)
{
	uint64_t pc;
	return (parts->record.raw.misc & MISC_CPU_MODE) != MODE_USER &&
	       chain_user_pc(resolver->chains, &parts->record, &pc) &&
	       !mapping_tree_find(parts->user.mappings, pc);
}

static bool find_stacks(struct resolver *resolver, size_t count, struct error *err)
{
	_Static_assert((int)MOST_IN_GROUP <= MOST_QUERIES, "a group is one call");
	struct stack_query queries[MOST_IN_GROUP];
	for (size_t i = 0; i < count; i++) {
		struct resolved_sample *sample = &resolver->samples[i];
		struct sample_parts *parts = resolver->parts_of[i];
		const struct sample *fields = &parts->record.sample;
		if (!chain_has_address(sample->chain)) {
			parts->lone_frame = fields->ip < CHAIN_FIRST_MARKER ? fields->ip : 0;
			sample->chain = words_of(&parts->lone_frame, 1);
		}
		queries[i] = (struct stack_query){ &parts->user, &parts->kernel, fields->time,
						   sample->chain,
						   parts->record.raw.misc & MISC_CPU_MODE };
	}
	if (!locator_find(resolver->locator, queries, count, err))
		return false;
	for (size_t i = 0; i < count; i++) {
		resolver->samples[i].callers = queries[i].callers;
		resolver->samples[i].leaf = queries[i].leaf;
	}
	return true;
}

static bool hand_over(struct resolver *resolver, const struct sample_run *run, size_t count,
		      struct error *err)
{
	resolver->table.first_new = resolver->table.locations.count;
	if (resolver->resolution >= RESOLVE_LOCATIONS && !find_stacks(resolver, count, err))
		return false;
	if (resolver->resolution >= RESOLVE_NAMES && !name_locations(&resolver->table, 1, err))
		return false;
	struct sample_group group = { resolver->samples, count,		  resolver->worker,
				      &resolver->table,	 run->first_time, run->output };
	const struct resolver_setup *setup = resolver->setup;
	for (size_t i = 0; count && i < setup->sink_count; i++)
		if (!setup->sinks[i].take(setup->sinks[i].context, &group, err))
			return false;
	return true;
}

/* Gives the thread's name, or NULL when memory runs out. */
static const char *place_in_history(struct resolver *resolver, struct sample_parts *parts)
{
	struct sample *fields = &parts->record.sample;
	const struct settled_sample *settled = &parts->settled;
	const struct thread_state *thread = find_thread(resolver, fields, settled->record->moment);
	const char *comm = thread->comm;
	if (UNLIKELY(settled->joined_chain.count)) {
		fields->callchain = settled->joined_chain;
		comm = settled->comm_when_taken ? settled->comm_when_taken
						: make_up_comm(resolver, fields->tid);
	}
	parts->user = thread->user;
	parts->kernel = thread->kernel;
	if (parts->user.before_exec && !is_in_exec(resolver, parts))
		parts->user = address_space_after_exec(thread->user);
	return comm;
}

static void weigh(const struct resolver_setup *setup, struct resolved_sample *sample,
		  const struct settled_sample *settled)
{
	const struct event_list *events = &setup->recording->events;
	sample->place = (struct sample_place){ settled->record->moment, settled->part };
	sample->event = settled->event ? settled->event : sample->record->raw.event;
	sample->weight = settled->event
				 ? settled->weight
				 : weight_of_period(&sample->event->attr, &sample->record->sample);
	if (UNLIKELY(waits_join_wall(events, setup->request)) &&
	    event_is_part_of_wall(events, sample->event))
		sample->event = &wall_event;
}

/* perf 6.16 swaps the two ids in the waits that it writes at once. */
static void mend_ids(const struct history *history, struct sample *fields, struct moment at)
{
	int32_t pid = fields->pid, tid = fields->tid;
	if (!history_look_up(history, pid, tid, at).comm &&
	    history_look_up(history, tid, pid, at).comm) {
		fields->pid = tid;
		fields->tid = pid;
	}
}

/* Makes the record and `settled` say what a span is. Its weight is 0 if none of it is wanted. */
static bool read_span(const struct resolver_setup *setup, const struct sample_run *run,
		      struct sample_parts *parts, struct error *err)
{
	struct settled_sample *settled = &parts->settled;
	struct record *record = &parts->record;
	if (settled->kind) {
		record->sample.time = record->raw.time;
	} else {
		if (!wait_decode(record, setup->recording->big_endian, &settled->kind, err))
			return false;
		if (record->raw.event->attr.sample_type & SAMPLE_RAW)
			mend_ids(setup->history, &record->sample, settled->record->moment);
		settled->event = record->raw.event;
		settled->weight = record->sample.period;
	}
	wait_clip(setup->filter, run->first_time, record, &settled->weight);
	return true;
}

/* perf's own waits keep their plain frames unless they are asked for. */
static bool shows_markers(const struct resolver_setup *setup)
{
	return setup->request != REQUEST_NOTHING ||
	       setup->recording->events.first_of_role[ROLE_UNSAMPLED];
}

/* Of the first `count` of `parts`. */
static bool resolve_group(struct resolver *resolver, const struct sample_run *run, size_t count,
			  struct error *err)
{
	const struct resolver_setup *setup = resolver->setup;
	struct sample_parts *all = resolver->parts;
	for (size_t i = 0; i < count; i++)
		if (!all[i].is_repeat &&
		    !record_decode(&all[i].settled.record->raw, setup->recording->big_endian,
				   &all[i].record, err))
			return false;

	size_t kept = 0, room_used = 0;
	for (size_t i = 0; i < count;) {
		struct sample_parts *parts = &all[i];
		struct resolved_sample *sample = &resolver->samples[kept];
		size_t first = i++;
		while (i < count && UNLIKELY(all[i].is_repeat))
			i++;
		sample->record = &parts->record;
		if (UNLIKELY(parts->settled.kind || parts->record.raw.event->role >= ROLE_WAITS)) {
			if (!read_span(setup, run, parts, err))
				return false;
			if (!parts->settled.weight &&
			    (resolver->is_filtered || parts->settled.kind == TIME_UNSAMPLED))
				continue;
		}
		sample->kind = parts->settled.kind;
		if (!(sample->comm = place_in_history(resolver, parts)))
			return FAIL_MEMORY(err);
		if (resolver->is_filtered && !filter_keeps(setup->filter, sample->comm,
							   &parts->record.sample, run->first_time))
			continue;

		uint64_t *room = resolver->room + room_used;
		if (!chain_build(resolver->chains, &parts->user, &parts->record, room,
				 &sample->chain, &sample->cut, err))
			return false;
		if (UNLIKELY(sample->cut))
			sample->cut_place = chain_cut_place(&parts->user, sample->chain);
		if (UNLIKELY(sample->kind) && shows_markers(setup))
			sample->chain =
				wait_mark_chain(&parts->record, sample->kind, sample->chain, room);
		room_used += sample->chain.data == (const uint8_t *)room ? sample->chain.count : 0;
		for (size_t event = first; event < i; event++) {
			if (UNLIKELY(event > first))
				resolver->samples[kept] = *sample;
			weigh(setup, &resolver->samples[kept], &all[event].settled);
			resolver->parts_of[kept++] = parts;
		}
		if (UNLIKELY(room_used > CHAIN_ROOM - LONGEST_CHAIN)) {
			if (!hand_over(resolver, run, kept, err))
				return false;
			kept = room_used = 0;
		}
	}
	return hand_over(resolver, run, kept, err);
}

/* Puts the next samples of the run in `parts`. */
static size_t gather_group(struct resolver *resolver, const struct sample_run *run,
			   size_t *position)
{
	size_t count = 0;
	for (; count < MOST_IN_GROUP; count++) {
		struct sample_parts *parts = &resolver->parts[count];
		if (run->batch)
			parts->settled =
				(struct settled_sample){ batch_next(run->batch, position) };
		else if (*position < run->count)
			parts->settled = run->samples[(*position)++];
		else
			break;
		if (!parts->settled.record)
			break;
		parts->is_repeat = count && parts->settled.record == parts[-1].settled.record;
	}
	return count;
}

static bool make_caches(struct resolver *resolver, struct error *err)
{
	if (!resolver->chains &&
	    !(resolver->chains = chain_builder_new(resolver->setup->recording, err)))
		return false;
	return resolver->locator || resolver->resolution < RESOLVE_LOCATIONS ||
	       (resolver->locator = locator_new(&resolver->table, err));
}

static bool resolve_run(struct resolver *resolver, const struct sample_run *run, struct error *err)
{
	resolver->runs++;
	if (resolver->table.lacks_callers && resolver->table.locations.count >= MOST_REMEMBERED)
		resolver_forget_locations(resolver);
	if (!make_caches(resolver, err))
		return false;
	for (size_t position = 0, count; (count = gather_group(resolver, run, &position));)
		if (!resolve_group(resolver, run, count, err))
			return false;
	return true;
}

/* A failure can leave the table or a sink half changed, so nothing is added after one. */
bool resolver_run(struct resolver *resolver, const struct sample_run *run, struct error *err)
{
	if (!resolver->has_failed)
		resolver->has_failed = !resolve_run(resolver, run, &resolver->failure);
	if (resolver->has_failed)
		*err = resolver->failure;
	return !resolver->has_failed;
}
