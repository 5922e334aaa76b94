#include "jobs/record/store.h"

#include "capture/sampling/host.h"
#include "jobs/record/build_ids.h"
#include "jobs/record/describer.h"
#include "jobs/record/overwrites.h"
#include "jobs/record/remapper.h"
#include "jobs/record/wall.h"

#include <errno.h>

enum {
	FORGET_EVERY_NS = 2000 * 1000 * 1000,
	/* By then the last record of a thread that was gone has been through the history. */
	FEWEST_ROUNDS_BETWEEN_FORGETTING = 4,
	DOUBT_ALL_EVERY = 30, /* times of forgetting */
};

struct record_store {
	const struct record_options *options;
	struct session *session;
	struct recording recording;
	struct outlet *outlet;
	struct live *live;
	struct wall *wall; /* NULL without --wall */
	struct build_ids build_ids;
	struct remapper remapper;
	struct overwrites overwrites;
	struct describer describer;
	bool has_stretches;
	bool is_within_samples; /* of a pass */
	struct buffer encoded;
	uint64_t samples, last_sample_time;

	bool has_drained; /* in this round */
	uint64_t rounds;  /* with a pass, since it last forgot */
	uint64_t forgot_ns, times_forgotten;
};

bool record_store_needs_unwinding(const struct session *session)
{
	const struct event_list *events = session_events(session);
	for (size_t i = 0; i < events->all.count; i++)
		if (unwinder_takes(&events->all.items[i]->attr))
			return true;
	return false;
}

static bool copy_events(struct recording *recording, const struct session *session,
			struct error *err)
{
	const struct event_list *events = session_events(session);
	for (size_t i = 0; i < events->all.count; i++) {
		const struct event *opened = events->all.items[i];
		if (opened == session_switch_event(session))
			continue;
		struct attr attr = unwinder_output_attr(&opened->attr);
		struct event *event =
			event_list_add(&recording->events, &attr,
				       words_of(opened->ids.items, opened->ids.count), err);
		if (!event || !event_set_name(&recording->events, event, opened->name, err))
			return false;
	}
	return true;
}

static bool describe(struct recording *recording, const struct record_options *options,
		     const struct session *session, struct error *err)
{
	const struct capture_system *system = options->session.system;
	recording->version = 2;
	recording->big_endian = recording->events.big_endian = HOST_BIG_ENDIAN;
	for (char *const *word = options->command_line; word && *word; word++)
		if (!ARRAY_PUSH(&recording->command_line, *word))
			return FAIL_MEMORY(err);
	return copy_events(recording, session, err) &&
	       (!options->session.sampling.wall || wall_add_events(recording, err)) &&
	       host_describe(recording, session, system ? system : &real_system, err);
}

static enum runtime_start runtime_start(const struct record_options *options,
					const struct session *session)
{
	if (session_target(session)->kind != TARGET_COMMAND)
		return STARTED_ELSEWHERE;
	return options->origin && options->origin->environment ? STARTED_WITH_SETUP
							       : STARTED_AS_COMMAND;
}

static bool take_wait_stack(void *context, const struct record *sample, struct words chain,
			    struct error *err)
{
	struct record_store *store = context;
	return wall_take_stack(store->wall, sample, chain, err);
}

static bool start_writing(struct record_store *store, struct error *err)
{
	const struct record_options *options = store->options;
	bool stores_names = !options->leaves_out_names &&
			    options->session.sampling.call_graph.mode != CALL_GRAPH_DWARF;
	struct live_options live = {
		&store->recording,
		store->outlet,
		options->session.notifier,
		.reads_files = stores_names || record_store_needs_unwinding(store->session) ||
			       options->session.sampling.wall,
		.runtime_start = runtime_start(options, store->session),
		.wait_stacks = { take_wait_stack, store },
	};
	if (!outlet_begin(store->outlet, &store->recording, stores_names, err) ||
	    !(store->live = live_new(&live, err)))
		return false;
	store->describer =
		(struct describer){ &store->recording.events, store->live, store->outlet };
	return true;
}

static bool write_id_apart(struct record_store *store, struct record *mapping, struct error *err)
{
	store->encoded.size = 0;
	if (!build_ids_set_apart(mapping, &store->encoded, err))
		return false;
	struct bytes id = { store->encoded.data, store->encoded.size };
	bool is_repeated =
		store->has_stretches && (mapping->raw.misc & MISC_CPU_MODE) == MODE_KERNEL;
	return (!is_repeated || describer_keep_kernel_id(&store->describer, id, err)) &&
	       outlet_add(store->outlet, id, err);
}

static bool prepare_for(struct record_store *store, const struct raw_record *written,
			struct error *err)
{
	return !store->has_stretches || describer_prepare(&store->describer, written, err);
}

static bool write_record(struct record_store *store, const struct raw_record *raw,
			 const struct raw_record *written, struct error *err)
{
	return prepare_for(store, written, err) &&
	       live_add(store->live, raw, (struct bytes){ written->data, written->size }, err);
}

/* Adds the build id to `record`. Unless `is_made_up`, it was decoded from its raw form. */
static bool write_mapping(struct record_store *store, struct record *record, bool is_made_up,
			  struct error *err)
{
	struct raw_record raw = record->raw;
	bool is_kernel = (raw.misc & MISC_CPU_MODE) == MODE_KERNEL;
	uint64_t generation = record->mmap.generation;
	if (!build_ids_complete(&store->build_ids, record, err) ||
	    ((is_kernel || raw.type == RECORD_MMAP) && !write_id_apart(store, record, err)))
		return false;
	struct raw_record written = record->raw;
	if (is_made_up || written.type != raw.type || written.misc != raw.misc ||
	    record->mmap.generation != generation) {
		store->encoded.size = 0;
		if (!record_encode(record, &store->encoded, err))
			return false;
		written.data = store->encoded.data;
		written.size = (uint32_t)store->encoded.size;
	}
	/* The kernel's build id has moved to a record that the pipeline does not read. */
	return write_record(store, is_kernel ? &raw : &written, &written, err);
}

static bool add_remapping(void *context, const struct record *mapping, struct error *err)
{
	struct record record = *mapping;
	return write_mapping(context, &record, true, err);
}

static void count_sample(struct record_store *store, uint64_t time)
{
	store->samples++;
	store->last_sample_time = MAX(store->last_sample_time, time);
}

static bool write_span(void *context, const struct record *sample, struct error *err)
{
	struct record_store *store = context;
	count_sample(store, sample->raw.time);
	store->encoded.size = 0;
	if (!record_encode(sample, &store->encoded, err))
		return false;
	struct raw_record raw = sample->raw;
	raw.data = store->encoded.data;
	raw.size = (uint32_t)store->encoded.size;
	/* Its stack may have been named for an earlier stretch only. */
	bool needs_names = store->describer.stretch && sample->sample.callchain.count &&
			   outlet_namer(store->outlet);
	return prepare_for(store, &raw, err) &&
	       outlet_add(store->outlet, (struct bytes){ raw.data, raw.size }, err) &&
	       (!needs_names || live_add_wait_stack(store->live, &raw, err));
}

static bool unwind_wait(void *context, const struct raw_record *sample, struct error *err)
{
	struct record_store *store = context;
	return live_add_wait_stack(store->live, sample, err);
}

struct record_store *record_store_open(const struct record_options *options, struct outlet *outlet,
				       struct session *session,
				       const struct session_options *session_options,
				       struct error *err)
{
	struct record_store *store = calloc(1, sizeof *store);
	if (!store) {
		error_set_no_memory(err);
		return NULL;
	}
	store->options = options;
	store->outlet = outlet;
	store->has_stretches = rotation_has_stretches(&options->rotation);
	store->forgot_ns = system_now_ns();
	store->overwrites.ids = &store->build_ids;
	store->session = session;
	store->encoded.big_endian = HOST_BIG_ENDIAN;
	store->remapper.add = store->overwrites.add = add_remapping;
	store->remapper.context = store->overwrites.context = store;
	if (describe(&store->recording, options, session, err) && start_writing(store, err) &&
	    (!session_options->sampling.wall ||
	     (store->wall = wall_new(&store->recording, session, session_options,
				     (struct wall_sink){ write_span, unwind_wait, store }, err))))
		return store;
	record_store_free(store);
	return NULL;
}

void record_store_free(struct record_store *store)
{
	if (!store)
		return;
	wall_free(store->wall);
	live_free(store->live);
	describer_free(&store->describer);
	recording_free(&store->recording);
	build_ids_free(&store->build_ids);
	remapper_free(&store->remapper);
	overwrites_free(&store->overwrites);
	buffer_free(&store->encoded);
	free(store);
}

static bool add_mapping(struct record_store *store, const struct raw_record *raw, struct error *err)
{
	struct record record;
	if (!record_decode(raw, HOST_BIG_ENDIAN, &record, err) ||
	    !write_mapping(store, &record, false, err) ||
	    !remapper_review(&store->remapper, &record, err))
		return false;
	const struct mapped_file *file =
		raw->type == RECORD_MMAP2 ? build_ids_last_file(&store->build_ids, &record) : NULL;
	return !file || overwrites_watch(&store->overwrites, &record, file, err);
}

static bool turn(struct record_store *store, struct error *err)
{
	if ((store->wall && !wall_end_stretch(store->wall, err)) ||
	    !outlet_turn(store->outlet, err) || !live_begin_stretch(store->live, err) ||
	    !describer_begin_stretch(&store->describer, err) ||
	    (store->wall && !wall_begin_stretch(store->wall, err)))
		return false;
	outlet_end_turn(store->outlet);
	return true;
}

static bool add_record(void *context, const struct raw_record *raw, struct error *err)
{
	struct record_store *store = context;
	if (raw->type == RECORD_MMAP2 || raw->type == RECORD_MMAP)
		return add_mapping(store, raw, err);
	bool is_sample = raw->type == RECORD_SAMPLE, is_surplus = false;
	if (is_sample && !store->is_within_samples) {
		store->is_within_samples = true;
		if (!overwrites_check(&store->overwrites, store->live, err))
			return false;
	}
	/* One pass can hold many times the size of a file. */
	if (is_sample && store->has_stretches && outlet_is_due_by_size(store->outlet) &&
	    !turn(store, err))
		return false;
	if (is_sample && raw->event == session_switch_event(store->session))
		return unwind_wait(store, raw, err);
	if (store->wall && !wall_add(store->wall, raw, &is_surplus, err))
		return false;
	if (is_sample && !is_surplus)
		count_sample(store, raw->time);
	return is_surplus || write_record(store, raw, raw, err);
}

bool record_store_drain(struct record_store *store, struct error *err)
{
	store->is_within_samples = false;
	store->has_drained = true;
	outlet_begin_pass(store->outlet);
	if (store->wall)
		wall_begin_pass(store->wall);
	bool ok = session_drain(store->session, add_record, store, err);
	outlet_end_pass(store->outlet);
	return ok && (!store->wall || wall_end_pass(store->wall, err));
}

uint64_t record_store_next_drain_ns(const struct record_store *store)
{
	return store->wall && !outlet_is_full(store->outlet) ? wall_next_pass_ns(store->wall)
							     : UINT64_MAX;
}

bool record_store_set_paused(struct record_store *store, bool is_paused, struct error *err)
{
	return !store->wall || wall_set_paused(store->wall, is_paused, err);
}

/* Forgetting what has ended. */

/* getpgid() takes any thread's id, and needs no permission. */
static bool is_gone(void *context, int32_t tid)
{
	(void)context;
	return tid > 0 && getpgid(tid) < 0 && errno == ESRCH;
}

static void forget_thread(void *context, int32_t pid, int32_t tid)
{
	struct record_store *store = context;
	session_forget_thread(store->session, tid);
	describer_forget(&store->describer, pid, tid);
	if (store->wall)
		wall_forget_thread(store->wall, tid);
	if (pid == tid)
		live_forget_process(store->live, pid);
}

static bool forget_if_due(struct record_store *store, struct error *err)
{
	store->rounds += store->has_drained;
	store->has_drained = false;
	if (live_is_yet_to_forget(store->live))
		store->rounds = 0;
	uint64_t now = system_now_ns();
	if (store->rounds <= FEWEST_ROUNDS_BETWEEN_FORGETTING ||
	    now - store->forgot_ns < FORGET_EVERY_NS)
		return true;
	store->rounds = 0;
	store->forgot_ns = now;
	live_forget_soon(store->live,
			 (struct gone_threads){ is_gone, forget_thread, store,
						++store->times_forgotten % DOUBT_ALL_EVERY == 0 });
	return build_ids_tidy(&store->build_ids, live_modules(store->live), err);
}

bool record_store_end_round(struct record_store *store, struct error *err)
{
	if (!remapper_end_pass(&store->remapper, store->last_sample_time, err) ||
	    !outlet_end_round(store->outlet, err) || !live_end_round(store->live, err))
		return false;
	describer_end_round(&store->describer);
	return forget_if_due(store, err);
}

bool record_store_tend(struct record_store *store, struct error *err)
{
	return (!store->has_stretches || !outlet_is_due(store->outlet) || turn(store, err)) &&
	       (!outlet_is_busy(store->outlet) || live_tend(store->live, err)) &&
	       outlet_tend(store->outlet, err);
}

bool record_store_finish(struct record_store *store, struct record_result *result,
			 struct error *err)
{
	struct namer *namer = outlet_namer(store->outlet);
	outlet_stop(store->outlet);
	bool ok = !namer || namer_finish(namer, store->options->naming_watch, err);
	result->has_abandoned_threads = namer && namer_is_abandoned(namer);
	ok = live_advise(store->live, err) && ok;
	if (store->wall)
		wall_advise(store->wall);
	result->samples = store->samples;
	return outlet_finish(store->outlet, result, err) && ok;
}
