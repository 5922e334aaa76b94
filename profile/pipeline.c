#include "profile/pipeline.h"

#include "base/threshold.h"
#include "profile/kernel_preload.h"
#include "profile/settler.h"

#include <stdlib.h>

enum {
	/* Forgetting stops the resolvers for a moment, so it waits for this many changes. */
	CHANGES_BETWEEN_FORGETTING = THRESHOLD(1024, 2),
	EXEC_SLOTS = 1024,
};

/* The bad record with the lowest offset, among those that were looked at. */
struct first_damage {
	bool is_found;
	uint64_t serial;
	struct error error;
};

/* An exec after which no sample in user mode has arrived yet. */
struct open_exec {
	uint64_t time; /* 0 in a free slot */
	int32_t pid;
};

struct pipeline {
	struct resolver_setup setup;
	struct module_set *modules;
	struct census *census;
	bool is_live, needs_order, may_preload;

	struct batch_pool batches;
	struct sequencer sequencer;
	struct history *history;
	struct settler settler;
	struct resolver_pool *pool;
	struct kernel_preload preload;
	uint64_t earliest_sample; /* time */
	size_t changes;		  /* of the history, since it last forgot */

	bool has_failed_in_pause;
	struct error failure_in_pause;
	struct first_damage damage;
	struct open_exec open_execs[EXEC_SLOTS];
};

/* Damage. */

static void look_for_damage(struct pipeline *pipeline, const struct timed_record *suspect)
{
	struct first_damage *damage = &pipeline->damage;
	struct moment place = { suspect->raw.offset, suspect->moment.serial };
	struct record record;
	struct error error;
	/* Compressed records share their wrapper's offset. */
	if ((!damage->is_found ||
	     moment_before(place, (struct moment){ damage->error.offset, damage->serial })) &&
	    !record_decode(&suspect->raw, pipeline->setup.recording->big_endian, &record, &error))
		*damage = (struct first_damage){ true, place.serial, error };
}

static void search_batch(void *context, const struct batch *batch)
{
	size_t position = 0;
	for (const struct timed_record *record; (record = batch_next(batch, &position));)
		look_for_damage(context, record);
}

static bool search_waiting_record(void *context, const struct timed_record *record,
				  struct error *err)
{
	(void)err;
	look_for_damage(context, record);
	return true;
}

static bool search_waiting_batch(void *context, struct batch *batch, struct error *err)
{
	(void)err;
	struct pipeline *pipeline = context;
	search_batch(pipeline, batch);
	batch_give_back(&pipeline->batches, batch);
	return true;
}

bool pipeline_find_first_damage(struct pipeline *pipeline, struct error *err)
{
	struct error earlier;
	if (!resolver_pool_drain(pipeline->pool, &earlier) && earlier.offset == NO_OFFSET)
		*err = earlier;
	resolver_pool_visit_leftovers(pipeline->pool, search_batch, pipeline);
	bool is_damage = (err->status == STATUS_MALFORMED || err->status == STATUS_TRUNCATED) &&
			 err->offset != NO_OFFSET;
	if (!is_damage && !pipeline->damage.is_found)
		return false;
	pipeline->sequencer.taker =
		(struct sequence_taker){ search_waiting_record, search_waiting_batch, pipeline };
	if (!sequencer_flush(&pipeline->sequencer, err) || !pipeline->damage.is_found ||
	    (is_damage && pipeline->damage.error.offset > err->offset))
		return false;
	*err = pipeline->damage.error;
	return true;
}

/* Records in time order. */

static bool stop_threads(struct pipeline *pipeline, struct error *err)
{
	struct error later;
	bool ok = resolver_pool_drain(pipeline->pool, err);
	return kernel_preload_wait(&pipeline->preload, ok ? err : &later) && ok;
}

static bool change_history(struct pipeline *pipeline, const struct record *record,
			   struct moment moment, struct error *err)
{
	uint32_t type = record->raw.type;
	bool maps = type == RECORD_MMAP || type == RECORD_MMAP2 || type == RECORD_KSYMBOL;
	if (maps && module_set_map_revises(pipeline->modules, record)) {
		if (!stop_threads(pipeline, err))
			return false;
		for (size_t i = 0; i < pipeline->setup.sink_count; i++) {
			const struct sink *sink = &pipeline->setup.sinks[i];
			if (sink->before_revision &&
			    !sink->before_revision(sink->context, record, err))
				return false;
		}
		resolver_pool_drop_caches(pipeline->pool);
	}
	if (!history_apply(pipeline->history, record, moment, err))
		return false;
	pipeline->changes += history_is_named_by(type);
	return true;
}

static bool forget_if_due(struct pipeline *pipeline, struct error *err)
{
	if (LIKELY(pipeline->changes < CHANGES_BETWEEN_FORGETTING))
		return true;
	pipeline->changes = 0;
	if (!resolver_pool_drain(pipeline->pool, err))
		return false;
	history_forget(pipeline->history, sequencer_horizon(&pipeline->sequencer));
	return true;
}

static bool tell_sinks(const struct resolver_setup *setup, const struct record *record,
		       struct error *err)
{
	uint32_t type = record->raw.type;
	if (type != RECORD_FORK && type != RECORD_EXIT && type != RECORD_COMM)
		return true;
	for (const struct sink *sink = setup->sinks; sink < setup->sinks + setup->sink_count;
	     sink++)
		if (sink->take_thread_record &&
		    !sink->take_thread_record(sink->context, record, err))
			return false;
	return true;
}

static bool take_other(struct pipeline *pipeline, const struct timed_record *timed,
		       struct error *err)
{
	const struct recording *recording = pipeline->setup.recording;
	struct record record;
	return record_decode(&timed->raw, recording->big_endian, &record, err) &&
	       census_add(pipeline->census, recording, &record, err) &&
	       settler_add_other(&pipeline->settler, &record, timed->moment, err) &&
	       change_history(pipeline, &record, timed->moment, err) &&
	       tell_sinks(&pipeline->setup, &record, err) && forget_if_due(pipeline, err);
}

static bool is_in_user_mode(const struct raw_record *sample)
{
	return (sample->misc & MISC_CPU_MODE) == MODE_USER;
}

static bool place_sample(struct pipeline *pipeline, const struct timed_record *sample,
			 struct error *err)
{
	const struct raw_record *raw = &sample->raw;
	return census_place_sample(pipeline->census, raw->time, err) &&
	       (!is_in_user_mode(raw) ||
		history_end_exec(pipeline->history,
				 record_sample_pid(raw, pipeline->setup.recording->big_endian),
				 sample->moment, err));
}

static bool take_record(void *context, const struct timed_record *record, struct error *err)
{
	struct pipeline *pipeline = context;
	bool ok = record->raw.type == RECORD_SAMPLE
			  ? place_sample(pipeline, record, err) &&
				    settler_add_sample(&pipeline->settler, record, err)
			  : take_other(pipeline, record, err);
	if (!ok)
		look_for_damage(pipeline, record);
	return ok;
}

static bool take_batch(void *context, struct batch *samples, struct error *err)
{
	struct pipeline *pipeline = context;
	return resolver_pool_add_batch(pipeline->pool, samples, pipeline->census->first_time, err);
}

/* Records as they come. */

static bool add_live_sample(struct pipeline *pipeline, const struct raw_record *raw,
			    struct error *err)
{
	struct timed_record sample = { *raw };
	return sequencer_catch_up(&pipeline->sequencer, raw, &sample.moment, err) &&
	       place_sample(pipeline, &sample, err) &&
	       resolver_pool_run_now(pipeline->pool, &sample, pipeline->census->first_time, err);
}

static void note_exec(struct pipeline *pipeline, const struct raw_record *comm)
{
	if (comm->size < RECORD_HEADER_SIZE + 4)
		return;
	uint32_t pid =
		load_u32(comm->data + RECORD_HEADER_SIZE, pipeline->setup.recording->big_endian);
	pipeline->open_execs[pid % EXEC_SLOTS] = (struct open_exec){ comm->time, (int32_t)pid };
}

/* Such a sample changes the history, so it has to be sorted. */
static bool ends_exec(struct pipeline *pipeline, const struct raw_record *sample)
{
	int32_t pid = record_sample_pid(sample, pipeline->setup.recording->big_endian);
	struct open_exec *exec = &pipeline->open_execs[(uint32_t)pid % EXEC_SLOTS];
	if (LIKELY(!exec->time) || exec->pid != pid || sample->time < exec->time ||
	    !is_in_user_mode(sample))
		return false;
	exec->time = 0;
	return true;
}

/* perf writes its sums of waits last, without true times. */
static bool meet_summed_wait(struct pipeline *pipeline, struct error *err)
{
	const struct sample_filter *filter = pipeline->setup.filter;
	pipeline->census->timeless_waits += (filter->from.given || filter->to.given) &&
					    pipeline->setup.request != REQUEST_OTHER;
	return sequencer_flush(&pipeline->sequencer, err);
}

static bool add_sample(struct pipeline *pipeline, const struct raw_record *raw, struct block *block,
		       struct error *err)
{
	census_count_sample(pipeline->census, raw->time);
	if (UNLIKELY(pipeline->is_live))
		return add_live_sample(pipeline, raw, err);
	if (pipeline->may_preload && (raw->misc & MISC_CPU_MODE) == MODE_KERNEL) {
		kernel_preload_notice(&pipeline->preload, raw, pipeline->setup.recording,
				      pipeline->history, pipeline->sequencer.now);
		pipeline->may_preload = !pipeline->preload.module;
	}

	if (UNLIKELY(!raw->time) && raw->event->role == ROLE_WAITS &&
	    !meet_summed_wait(pipeline, err))
		return false;

	/* The earliest sample is sorted, so that its time is known before any other is resolved. */
	if (UNLIKELY(raw->time < pipeline->earliest_sample)) {
		pipeline->earliest_sample = raw->time ? raw->time : pipeline->earliest_sample;
		return sequencer_add(&pipeline->sequencer, raw, err);
	}
	enum sample_route route = settler_route(&pipeline->settler, raw);
	if (LIKELY(route == ROUTE_RESOLVE && !pipeline->needs_order && !ends_exec(pipeline, raw)))
		return sequencer_add_unordered(&pipeline->sequencer, raw, block, err);
	struct record checked;
	if (route == ROUTE_DROP && !ends_exec(pipeline, raw) &&
	    record_decode(raw, pipeline->setup.recording->big_endian, &checked, err))
		return true;
	return sequencer_add(&pipeline->sequencer, raw, err);
}

static bool is_late_side_band(const struct pipeline *pipeline, const struct raw_record *raw)
{
	return history_is_named_by(raw->type) && raw->time &&
	       raw->time < MIN(pipeline->sequencer.passed, pipeline->census->last_time);
}

/* Files are loaded early, except in the pipe layout, where build ids often come last. */
static bool is_late_build_id(const struct pipeline *pipeline, const struct raw_record *raw)
{
	return raw->type == RECORD_BUILD_ID && pipeline->census->samples &&
	       pipeline->setup.recording->layout != LAYOUT_PIPE;
}

/* A record that can't be decoded fails when its turn comes. */
static bool foresee_mapping(struct pipeline *pipeline, const struct raw_record *raw,
			    struct error *err)
{
	const struct recording *recording = pipeline->setup.recording;
	struct record record;
	return !(pipeline->is_live || recording->layout == LAYOUT_PIPE) ||
	       !record_decode(raw, recording->big_endian, &record, &(struct error){ 0 }) ||
	       module_set_foresee(pipeline->modules, &record, err);
}

bool pipeline_add(struct pipeline *pipeline, const struct raw_record *raw, struct block *block,
		  struct error *err)
{
	if (LIKELY(raw->type == RECORD_SAMPLE))
		return add_sample(pipeline, raw, block, err);
	if (pipeline->has_failed_in_pause) {
		*err = pipeline->failure_in_pause;
		return false;
	}
	if (raw->type == RECORD_COMM && raw->misc & MISC_COMM_EXEC)
		note_exec(pipeline, raw);
	if ((raw->type == RECORD_MMAP2 || raw->type == RECORD_MMAP) &&
	    !foresee_mapping(pipeline, raw, err))
		return false;
	pipeline->census->late_build_ids += is_late_build_id(pipeline, raw);
	pipeline->census->late_side_band += is_late_side_band(pipeline, raw);
	return sequencer_add(&pipeline->sequencer, raw, err);
}

void pipeline_pause(struct pipeline *pipeline)
{
	if (!pipeline->has_failed_in_pause)
		pipeline->has_failed_in_pause =
			!stop_threads(pipeline, &pipeline->failure_in_pause);
}

bool pipeline_visit_mappings(struct pipeline *pipeline, uint64_t *time, mapping_visitor *visit,
			     void *context, struct error *err)
{
	struct moment moment;
	if (!sequencer_catch_up(&pipeline->sequencer, &(struct raw_record){ .time = *time },
				&moment, err))
		return false;
	*time = MAX(moment.time, pipeline->sequencer.now.time);
	history_visit_mappings(pipeline->history, visit, context);
	return true;
}

static void note_use(void *context, const struct mapping *mapping, int32_t pid)
{
	(void)context;
	module_note_use(mapping, pid);
}

void pipeline_release_idle(struct pipeline *pipeline)
{
	if (!module_set_release_is_due(pipeline->modules))
		return;
	history_visit_mappings(pipeline->history, note_use, NULL);
	if (module_set_release_idle(pipeline->modules))
		resolver_pool_drop_caches(pipeline->pool);
}

bool pipeline_forget_gone(struct pipeline *pipeline, const struct gone_threads *gone,
			  struct error *err)
{
	history_forget(pipeline->history, sequencer_horizon(&pipeline->sequencer));
	if (!history_forget_gone(pipeline->history, gone, err))
		return false;
	history_hold_modules(pipeline->history);
	bool has_freed;
	bool ok = module_set_sweep(pipeline->modules, &has_freed, err);
	if (has_freed)
		resolver_pool_drop_caches(pipeline->pool);
	return ok;
}

void pipeline_forget_locations(struct pipeline *pipeline)
{
	resolver_pool_forget_locations(pipeline->pool);
}

struct thread_state pipeline_settled_state(const struct pipeline *pipeline, int32_t pid,
					   int32_t tid)
{
	return history_look_up(pipeline->history, pid, tid,
			       (struct moment){ pipeline->sequencer.passed, UINT64_MAX });
}

bool pipeline_finish(struct pipeline *pipeline, struct error *err)
{
	if (pipeline->has_failed_in_pause) {
		*err = pipeline->failure_in_pause;
		return false;
	}
	if (!sequencer_flush(&pipeline->sequencer, err) ||
	    !settler_finish(&pipeline->settler, err) || !resolver_pool_drain(pipeline->pool, err))
		return false;
	census_finish(pipeline->census);
	batch_pool_free(&pipeline->batches);
	return resolver_pool_finish(pipeline->pool, err) &&
	       kernel_preload_wait(&pipeline->preload, err);
}

struct pipeline *pipeline_new(const struct pipeline_options *options, struct error *err)
{
	static const struct sample_filter keeps_all;
	struct pipeline *pipeline = calloc(1, sizeof *pipeline);
	if (!pipeline) {
		error_set_no_memory(err);
		return NULL;
	}
	enum layout layout = options->recording->layout;
	pipeline->modules = options->modules;
	pipeline->census = options->census;
	pipeline->is_live = options->is_live;
	/* A stream may describe the machine only after the samples. */
	pipeline->may_preload = options->jobs > 1 && layout != LAYOUT_PIPE;
	pipeline->earliest_sample = UINT64_MAX;
	pipeline->history = history_new(options->modules, err);
	pipeline->setup = (struct resolver_setup){ options->recording, pipeline->history,
						   options->filter ? options->filter : &keeps_all,
						   .sink_count = options->sink_count };
	pipeline->setup.request =
		options->is_live ? REQUEST_OTHER : wait_request_of(pipeline->setup.filter->event);
	for (size_t i = 0; i < options->sink_count; i++) {
		pipeline->setup.sinks[i] = options->sinks[i];
		pipeline->needs_order |= options->sinks[i].needs_order;
	}
	sequencer_init(&pipeline->sequencer,
		       (struct sequence_taker){ take_record, take_batch, pipeline },
		       &pipeline->batches,
		       options->is_live		    ? SEQUENCE_LIVE
		       : layout == LAYOUT_DIRECTORY ? SEQUENCE_PARTS
						    : SEQUENCE_FILE);
	if (pipeline->history)
		pipeline->pool =
			resolver_pool_new(&pipeline->setup, options->jobs, &pipeline->batches, err);
	settler_init(&pipeline->settler, &pipeline->setup, pipeline->pool, pipeline->census);
	if (pipeline->pool)
		return pipeline;
	pipeline_free(pipeline);
	return NULL;
}

void pipeline_free(struct pipeline *pipeline)
{
	if (!pipeline)
		return;
	kernel_preload_free(&pipeline->preload);
	resolver_pool_free(pipeline->pool);
	settler_free(&pipeline->settler);
	sequencer_free(&pipeline->sequencer);
	history_free(pipeline->history);
	batch_pool_free(&pipeline->batches);
	free(pipeline);
}
