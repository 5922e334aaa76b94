#include "profile/profile.h"

#include "profile/chain.h"
#include "profile/deferred.h"
#include "profile/event_match.h"
#include "profile/stack_resolver.h"
#include "profile/weights.h"

#include <stdlib.h>

enum {
	SHORTEST_SLICE_NS = 125000,
	THREAD_SLOTS = 256,
};

/* Decided at an event's first sample, when a stream has told its name. */
struct event_choice {
	bool decided, wanted, has_chains;
	uint32_t in_summary; /* NO_INDEX until a sample is kept */
	struct event_total total;
};

struct thread_slot {
	struct summary_thread thread; /* with the machine's pointer for its comm */
	uint32_t in_summary;
};

struct profile {
	struct profile_options options;
	bool is_filtered;
	struct profile_facts facts;
	struct machine *machine;
	struct chain_builder *chains;
	struct stack_resolver *stacks;
	struct summary_index index;
	struct naming naming;
	struct weights weights;
	struct deferred deferred;
	ARRAY(struct event_choice) events;
	struct buffer scratch;
	struct thread_slot threads[THREAD_SLOTS];
};

static bool add_joined_sample(void *context, const struct record *record, const char *comm,
			      struct error *err);

struct profile *profile_new(const struct profile_options *options, struct error *err)
{
	struct profile *profile = calloc(1, sizeof *profile);
	if (!profile) {
		error_set_no_memory(err);
		return NULL;
	}
	profile->options = *options;
	profile->is_filtered = filter_is_set(options->filter);
	profile->index.summary = options->summary;
	profile->naming = (struct naming){ .index = &profile->index, .modules = options->modules };
	profile->deferred.sink = (struct deferred_sink){ add_joined_sample, profile };
	options->summary->slice_ns = options->detail.time ? SHORTEST_SLICE_NS : 0;
	if ((profile->machine = machine_new(options->modules, err)) &&
	    (profile->chains = chain_builder_new(profile->machine, options->recording, err)) &&
	    (profile->stacks = stack_resolver_new(profile->machine, &profile->index,
						  options->detail.addresses, err)))
		return profile;
	profile_free(profile);
	return NULL;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	quality_free(&profile->facts.quality);
	stack_resolver_free(profile->stacks);
	chain_builder_free(profile->chains);
	machine_free(profile->machine);
	summary_index_free(&profile->index);
	naming_free(&profile->naming);
	weights_free(&profile->weights);
	deferred_free(&profile->deferred);
	free(profile->events.items);
	buffer_free(&profile->scratch);
	free(profile);
}

static struct event_choice *decide_event(struct profile *profile, const struct event *event,
					 const struct event *sampled, struct error *err)
{
	while (profile->events.count <= event->index) {
		if (!ARRAY_PUSH(&profile->events,
				(struct event_choice){ .in_summary = NO_INDEX })) {
			error_set_no_memory(err);
			return NULL;
		}
	}
	const struct sample_filter *filter = profile->options.filter;
	struct event_choice *choice = &profile->events.items[event->index];
	choice->decided = true;
	choice->wanted =
		!filter->event || event_answers_to(&profile->options.recording->events, event,
						   filter->event, &profile->scratch);
	choice->has_chains = sampled->attr.sample_type & (SAMPLE_CALLCHAIN | SAMPLE_STACK_USER);
	if (profile->scratch.failed) {
		error_set_no_memory(err);
		return NULL;
	}
	return !choice->wanted || filter_applies_to(filter, sampled, err) ? choice : NULL;
}

static bool enter_event(struct profile *profile, const struct event *event,
			struct event_choice *choice, struct error *err)
{
	const char *name =
		event_common_name(&profile->options.recording->events, event, &profile->scratch);
	if (profile->scratch.failed)
		return FAIL_MEMORY(err);
	choice->in_summary =
		summary_add_event(&profile->index, name, event_counts_nanoseconds(event), err);
	return choice->in_summary != NO_INDEX;
}

static uint32_t find_thread(struct profile *profile, const struct thread *thread, struct error *err)
{
	struct summary_detail detail = profile->options.detail;
	struct summary_thread key = { thread->comm, detail.pids || detail.tids ? thread->pid : -1,
				      detail.tids ? thread->tid : -1 };
	struct thread_slot *slot = &profile->threads[(uint32_t)thread->tid % THREAD_SLOTS];
	if (slot->thread.comm != key.comm || slot->thread.pid != key.pid ||
	    slot->thread.tid != key.tid)
		*slot = (struct thread_slot){ key, summary_add_thread(&profile->index, key, err) };
	return slot->in_summary;
}

static bool find_slice(struct profile *profile, uint64_t time, uint32_t *slice, struct error *err)
{
	const struct summary *summary = profile->options.summary;
	uint64_t elapsed = time - MIN(time, profile->facts.first_time);
	uint64_t needed = elapsed / SUMMARY_MOST_SLICES + 1;
	if (needed > summary->slice_ns && !(stack_resolver_flush(profile->stacks, err) &&
					    summary_widen_slices(&profile->index, needed, err)))
		return false;
	*slice = (uint32_t)(elapsed / MAX(summary->slice_ns, needed));
	return true;
}

static bool has_address(struct words chain)
{
	for (size_t i = 0; i < chain.count; i++)
		if (words_at(chain, i) < CHAIN_FIRST_MARKER)
			return true;
	return false;
}

/* Fills in what all the events of one sample record share. `lone_frame` backs a chain of one. */
static bool place_sample(struct profile *profile, const struct thread *thread,
			 struct profile_sample *sample, struct summary_row *row,
			 uint64_t *lone_frame, struct error *err)
{
	const struct record *record = sample->record;
	if (!chain_build(profile->chains, thread, record, &sample->chain, err))
		return false;
	if (!has_address(sample->chain)) {
		*lone_frame = record->sample.ip < CHAIN_FIRST_MARKER ? record->sample.ip : 0;
		sample->chain = words_of(lone_frame, 1);
	}
	return (row->thread = find_thread(profile, thread, err)) != NO_INDEX &&
	       (!profile->options.detail.time ||
		find_slice(profile, record->sample.time, &row->slice, err));
}

static bool deliver(struct profile *profile, const struct thread *thread,
		    struct profile_sample *sample, const struct summary_row *row, struct error *err)
{
	const struct record *record = sample->record;
	struct chain_origin origin = { thread, record->raw.misc & MISC_CPU_MODE,
				       record->sample.time };
	struct sample_sink sink = profile->options.sink;
	if (sink.take) {
		sample->stack =
			stack_resolver_add(profile->stacks, &origin, sample->chain, row, err);
		return sample->stack != NO_INDEX && naming_catch_up(&profile->naming, 1, err) &&
		       sink.take(sink.context, sample, err);
	}
	if (UNLIKELY(profile->naming.scanned < sample->summary->locations.count) &&
	    profile->options.may_load_ahead)
		naming_load_ahead(&profile->naming);
	return stack_resolver_queue(profile->stacks, &origin, sample->chain, row, err);
}

static bool add_sample(struct profile *profile, const struct thread *thread,
		       const struct record *record, struct error *err)
{
	const struct profile_options *options = &profile->options;
	if (!weights_find(&profile->weights, &options->recording->events, record, err))
		return false;
	bool kept = !profile->is_filtered || filter_keeps(options->filter, thread, &record->sample,
							  profile->facts.first_time);

	struct profile_sample sample = { .record = record,
					 .comm = thread->comm,
					 .summary = options->summary };
	struct summary_row row = { .stack = NO_INDEX, .samples = 1 };
	uint64_t lone_frame;
	for (size_t i = 0; i < profile->weights.of_sample.count; i++) {
		sample.event = profile->weights.of_sample.items[i].event;
		sample.weight = row.weight = profile->weights.of_sample.items[i].weight;
		uint32_t number = sample.event->index;
		struct event_choice *choice =
			number < profile->events.count && profile->events.items[number].decided
				? &profile->events.items[number]
				: decide_event(profile, sample.event, record->raw.event, err);
		if (!choice)
			return false;
		if (!kept || !choice->wanted)
			continue;
		if ((choice->in_summary == NO_INDEX &&
		     !enter_event(profile, sample.event, choice, err)) ||
		    (!sample.chain.count &&
		     !place_sample(profile, thread, &sample, &row, &lone_frame, err)))
			return false;

		row.event = choice->in_summary;
		choice->total.samples++;
		choice->total.weight += sample.weight;
		profile->facts.kept_samples++;
		profile->facts.without_chain += !choice->has_chains && sample.chain.count == 1;
		if (!deliver(profile, thread, &sample, &row, err))
			return false;
	}
	return true;
}

static bool add_joined_sample(void *context, const struct record *record, const char *comm,
			      struct error *err)
{
	struct profile *profile = context;
	const struct thread *now =
		machine_thread(profile->machine, record->sample.pid, record->sample.tid, err);
	if (!now)
		return false;
	struct thread then = *now;
	then.comm = comm;
	return add_sample(profile, &then, record, err);
}

static bool receive_sample(struct profile *profile, const struct record *record, struct error *err)
{
	struct profile_facts *facts = &profile->facts;
	uint64_t time = record->sample.time == UINT64_MAX ? 0 : record->sample.time;
	facts->sample_records++;
	if (!facts->first_time)
		facts->first_time = time;
	facts->last_time = MAX(facts->last_time, time);

	const struct thread *thread = machine_sampled_thread(profile->machine, record, err);
	if (!thread)
		return false;
	if (UNLIKELY(deferred_is_needed(&record->sample)))
		return deferred_hold(&profile->deferred, record, thread->comm, err);
	return add_sample(profile, thread, record, err);
}

bool profile_add(struct profile *profile, const struct record *record, struct error *err)
{
	switch (record->raw.type) {
	case RECORD_SAMPLE:
		return receive_sample(profile, record, err);
	case RECORD_CALLCHAIN_DEFERRED:
		return deferred_release(&profile->deferred, record->trailer.tid,
					&record->callchain_deferred, err);
	case RECORD_EXIT:
		if (!deferred_release(&profile->deferred, record->task.tid, NULL, err))
			return false;
		break;
	default:
		loss_add(&profile->facts.loss, record);
	}
	return stack_resolver_flush(profile->stacks, err) &&
	       machine_apply(profile->machine, record, err);
}

/* Events were entered as their first samples came; the recording's order is the lasting one. */
static bool sort_events(struct profile *profile, struct error *err)
{
	struct summary *summary = profile->options.summary;
	if (summary->events.count < 2)
		return true;
	ARRAY(uint32_t) order = { 0 };
	struct map listed = { 0 };
	bool ok = true;
	for (size_t i = 0; ok && i < profile->events.count; i++) {
		uint32_t event = profile->events.items[i].in_summary;
		if (event != NO_INDEX && map_get(&listed, event) == NO_INDEX)
			ok = (map_put(&listed, event, 0) && ARRAY_PUSH(&order, event)) ||
			     FAIL_MEMORY(err);
	}
	ok = ok && summary_select_events(summary, order.items, order.count, err);
	free(order.items);
	map_free(&listed);
	return ok;
}

bool profile_finish(struct profile *profile, unsigned jobs, struct error *err)
{
	struct profile_facts *facts = &profile->facts;
	if (!deferred_release_all(&profile->deferred, err) ||
	    !stack_resolver_flush(profile->stacks, err) ||
	    !summary_flush_rows(&profile->index, err))
		return false;
	stack_resolver_free(profile->stacks);
	profile->stacks = NULL;
	summary_index_forget_rows(&profile->index);
	if (!naming_catch_up(&profile->naming, jobs, err) || !sort_events(profile, err) ||
	    !quality_assess(&profile->naming, &facts->quality, err))
		return false;
	facts->unknown_ids = profile->weights.unknown_ids;
	facts->cut_advice = chain_builder_advice(profile->chains);

	struct summary *summary = profile->options.summary;
	const struct clock_data *clock = &profile->options.recording->clock;
	summary->duration_ns = facts->last_time - facts->first_time;
	summary->lost_samples = loss_total(&facts->loss);
	if (clock->present && facts->first_time)
		summary->start_wall_ns = clock->wall_ns + (facts->first_time - clock->clock_ns);
	return true;
}

void profile_wait_for_loading(struct profile *profile)
{
	naming_wait(&profile->naming);
}

const struct profile_facts *profile_facts(const struct profile *profile)
{
	return &profile->facts;
}

struct event_total profile_event_total(const struct profile *profile, const struct event *event)
{
	return event->index < profile->events.count ? profile->events.items[event->index].total
						    : (struct event_total){ 0 };
}

struct module *profile_location_module(const struct profile *profile, uint32_t location)
{
	return profile->naming.origin.items[location];
}
