#include "jobs/record/store.h"

#include "capture/sampling/host.h"
#include "jobs/record/build_ids.h"
#include "jobs/record/live.h"
#include "jobs/record/overwrites.h"
#include "jobs/record/remapper.h"
#include "jobs/record/unwinder.h"
#include "jobs/record/wall.h"
#include "writer/write_behind.h"

#include <sys/stat.h>

struct record_store {
	const struct notifier *notifier;
	struct session *session;
	struct recording recording;
	struct writer *writer;
	struct write_behind *output;
	struct wait_watch watch;
	struct naming_watch naming_watch;
	struct live *live;
	struct wall *wall; /* NULL without --wall */
	struct build_ids build_ids;
	struct remapper remapper;
	struct overwrites overwrites;
	bool is_within_samples; /* of a pass */
	struct buffer encoded;
	uint64_t samples;
	struct sample_times times;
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

/* The file layout names its events at the end, which a killed recording lacks. */
static bool write_event_names(struct record_store *store, struct error *err)
{
	const struct event_list *events = &store->recording.events;
	store->encoded.size = 0;
	for (size_t i = 0; i < events->all.count; i++) {
		const struct event *event = events->all.items[i];
		struct record update = {
			.raw.type = RECORD_EVENT_UPDATE,
			.event_update = { UPDATE_NAME, event->ids.items[0], event->name },
		};
		if (!record_encode(&update, &store->encoded, err))
			return false;
	}
	return write_behind_add(store->output,
				(struct bytes){ store->encoded.data, store->encoded.size }, err);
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

static bool start_writing(struct record_store *store, const struct record_options *options,
			  const struct record_file *file, const struct session *session,
			  struct error *err)
{
	struct writer_options layout = { .fd = file->fd,
					 .name = file->name,
					 .pipe_layout = file->is_stream,
					 .zstd_level = options->zstd_level,
					 .checksums = true };
	store->writer = writer_open(&layout, &store->recording, err);
	if (!store->writer || !(store->output = write_behind_new(store->writer, err)) ||
	    !write_event_names(store, err))
		return false;
	/* An output that can't be written shows before the command runs. */
	if (file->is_stream) {
		struct stat status;
		if (fstat(file->fd, &status) || !S_ISREG(status.st_mode))
			store->watch = options->watch;
		if (!write_behind_end_round(store->output, err) ||
		    !write_behind_wait(store->output, store->watch, err))
			return false;
	}
	struct live_options live = {
		&store->recording,
		store->output,
		store->notifier,
		.stores_names = !options->leaves_out_names &&
				options->session.sampling.call_graph.mode != CALL_GRAPH_DWARF,
		.is_stream = file->is_stream,
		.runtime_start = runtime_start(options, session),
		.wait_stacks = { take_wait_stack, store },
	};
	store->naming_watch = options->naming_watch;
	live.reads_files = live.stores_names || record_store_needs_unwinding(session) ||
			   options->session.sampling.wall;
	return (store->live = live_new(&live, err));
}

static bool write_id_apart(struct record_store *store, struct record *mapping, struct error *err)
{
	struct buffer *id = &store->encoded;
	id->size = 0;
	return build_ids_set_apart(mapping, id, err) &&
	       write_behind_add(store->output, (struct bytes){ id->data, id->size }, err);
}

static bool write_record(struct record_store *store, const struct raw_record *raw,
			 const struct raw_record *written, struct error *err)
{
	return live_add(store->live, raw, (struct bytes){ written->data, written->size }, err);
}

/* Adds the build id to `record`. Unless `is_made_up`, it was decoded from its raw form. */
static bool write_mapping(struct record_store *store, struct record *record, bool is_made_up,
			  struct error *err)
{
	struct raw_record raw = record->raw;
	bool is_kernel = (raw.misc & MISC_CPU_MODE) == MODE_KERNEL;
	uint64_t generation = record->mmap.generation;
	if (!build_ids_complete(&store->build_ids, record, err) ||
	    (is_kernel && !write_id_apart(store, record, err)))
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
	store->times.first = store->samples++ ? MIN(store->times.first, time) : time;
	store->times.last = MAX(store->times.last, time);
	store->times.present = true;
}

static bool write_span(void *context, const struct record *sample, struct error *err)
{
	struct record_store *store = context;
	struct buffer *encoded = &store->encoded;
	count_sample(store, sample->raw.time);
	encoded->size = 0;
	return record_encode(sample, encoded, err) &&
	       write_behind_add(store->output, (struct bytes){ encoded->data, encoded->size }, err);
}

static bool unwind_wait(void *context, const struct raw_record *sample, struct error *err)
{
	struct record_store *store = context;
	return live_add_wait_stack(store->live, sample, err);
}

struct record_store *record_store_open(const struct record_options *options,
				       const struct record_file *file, struct session *session,
				       const struct session_options *session_options,
				       struct error *err)
{
	struct record_store *store = calloc(1, sizeof *store);
	if (!store) {
		error_set_no_memory(err);
		return NULL;
	}
	store->notifier = options->session.notifier;
	store->session = session;
	store->encoded.big_endian = HOST_BIG_ENDIAN;
	store->remapper.add = store->overwrites.add = add_remapping;
	store->remapper.context = store->overwrites.context = store;
	if (describe(&store->recording, options, session, err) &&
	    start_writing(store, options, file, session, err) &&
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
	write_behind_free(store->output);
	writer_free(store->writer);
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
	if (store->wall)
		wall_begin_pass(store->wall);
	return session_drain(store->session, add_record, store, err) &&
	       (!store->wall || wall_end_pass(store->wall, err));
}

uint64_t record_store_next_drain_ns(const struct record_store *store)
{
	return store->wall && !record_store_is_full(store) ? wall_next_pass_ns(store->wall)
							   : UINT64_MAX;
}

bool record_store_set_paused(struct record_store *store, bool is_paused, struct error *err)
{
	return !store->wall || wall_set_paused(store->wall, is_paused, err);
}

bool record_store_is_full(const struct record_store *store)
{
	return write_behind_is_full(store->output);
}

bool record_store_end_round(struct record_store *store, struct error *err)
{
	return remapper_end_pass(&store->remapper, store->times.last, err) &&
	       write_behind_end_round(store->output, err) && live_end_round(store->live, err);
}

bool record_store_finish(struct record_store *store, struct record_result *result,
			 struct error *err)
{
	struct stored_names names = { 0 };
	bool ok = live_finish_names(store->live, store->naming_watch, &names, err);
	result->has_abandoned_threads = live_is_abandoned(store->live);
	ok = live_advise(store->live, err) && ok;
	if (store->wall)
		wall_advise(store->wall);
	ok = write_behind_wait(store->output, store->watch, err) && ok;
	store->recording.names = names;
	ok = build_ids_list(&store->build_ids, &store->recording, err) && ok;
	if (ok)
		store->recording.sample_times = store->times;
	ok = write_behind_finish(store->output, store->watch, err) && ok;
	result->samples = store->samples;
	result->size = writer_size(store->writer);
	return ok;
}
