#include "jobs/record/live.h"

#include "base/scoped.h"
#include "capture/system.h"
#include "profile/pipeline.h"

#include <stdlib.h>

#define ADVISE_EVERY_NS (60 * UINT64_C(1000000000))

struct live {
	struct outlet *output;
	struct recording recording; /* a shallow copy, which stays as it is at the file's end */
	struct symbol_options symbol_options;
	struct image_cache *images;
	struct module_set *modules;
	struct census census;
	struct pipeline *pipeline;
	struct unwinder unwinder;
	struct runtime_watch runtimes;
	struct namer *namer; /* or NULL */

	struct gone_threads gone; /* its callbacks are NULL unless it is time to forget */
	uint64_t counting_since_ns;
	bool has_advised;
};

static bool start_pipeline(struct live *live, struct error *err)
{
	struct sink sinks[MOST_SINKS] = { unwinder_sink(&live->unwinder),
					  runtime_watch_sink(&live->runtimes) };
	struct pipeline_options options = { .recording = &live->recording,
					    .modules = live->modules,
					    .sinks = sinks,
					    .sink_count = 2,
					    .jobs = 1,
					    .census = &live->census,
					    .is_live = true };
	if (live->namer)
		sinks[options.sink_count++] = namer_sink(live->namer);
	return (live->pipeline = pipeline_new(&options, err));
}

struct live *live_new(const struct live_options *options, struct error *err)
{
	struct live *live = malloc(sizeof *live);
	if (!live) {
		error_set_no_memory(err);
		return NULL;
	}
	struct namer *namer = outlet_namer(options->output);
	*live = (struct live){ options->output,
			       *options->recording,
			       .symbol_options = { .inlines = namer != NULL,
						   .lines = namer != NULL,
						   .live = options->reads_files,
						   .notifier = options->notifier },
			       .unwinder = { options->recording, options->output,
					     options->wait_stacks },
			       .namer = namer,
			       .counting_since_ns = system_now_ns() };
	runtime_watch_init(&live->runtimes, options->runtime_start);
	if ((live->images = image_cache_new(&live->symbol_options, err)) &&
	    (live->modules = module_set_new(live->images, &live->recording, NULL, err)) &&
	    start_pipeline(live, err))
		return live;
	live_free(live);
	return NULL;
}

void live_free(struct live *live)
{
	if (!live)
		return;
	pipeline_free(live->pipeline);
	census_free(&live->census);
	module_set_free(live->modules);
	image_cache_free(live->images);
	unwinder_free(&live->unwinder);
	runtime_watch_free(&live->runtimes);
	free(live);
}

bool live_add(struct live *live, const struct raw_record *raw, struct bytes written,
	      struct error *err)
{
	if (record_is_switch(raw->type))
		return outlet_add(live->output, written, err);
	if (raw->type != RECORD_SAMPLE)
		return outlet_add(live->output, written, err) &&
		       runtime_watch_add(&live->runtimes, raw, err) &&
		       pipeline_add(live->pipeline, raw, NULL, err);
	const struct attr *attr = &raw->event->attr;
	if (unwinder_takes(attr))
		return pipeline_add(live->pipeline, raw, NULL, err);
	/* A copy of the stack that is stored is unwound later, with the binaries at hand. */
	bool is_named = live->namer && !(attr->sample_type & SAMPLE_STACK_USER);
	return outlet_add(live->output, written, err) &&
	       (!is_named || pipeline_add(live->pipeline, raw, NULL, err));
}

bool live_add_wait_stack(struct live *live, const struct raw_record *sample, struct error *err)
{
	return pipeline_add(live->pipeline, sample, NULL, err);
}

bool live_visit_mappings(struct live *live, uint64_t *time, mapping_visitor *visit, void *context,
			 struct error *err)
{
	return pipeline_visit_mappings(live->pipeline, time, visit, context, err);
}

struct thread_state live_settled_state(const struct live *live, int32_t pid, int32_t tid)
{
	return pipeline_settled_state(live->pipeline, pid, tid);
}

const struct module_set *live_modules(const struct live *live)
{
	return live->modules;
}

void live_forget_soon(struct live *live, struct gone_threads gone)
{
	live->gone = gone;
}

bool live_is_yet_to_forget(const struct live *live)
{
	return live->gone.is_gone;
}

void live_forget_process(struct live *live, int32_t pid)
{
	runtime_watch_forget(&live->runtimes, pid);
}

static bool forget(struct live *live, struct error *err)
{
	struct gone_threads gone = live->gone;
	live->gone = (struct gone_threads){ 0 };
	if (live->namer)
		namer_hold_modules(live->namer);
	cut_tally_hold_modules(&live->unwinder.cuts);
	runtime_watch_hold_modules(&live->runtimes, live->modules);
	return pipeline_forget_gone(live->pipeline, &gone, err);
}

/* Takes back the names that are found. If that leaves the modules unused, frees what it can. */
static bool tidy(struct live *live, struct error *err)
{
	if (live->namer && !namer_collect(live->namer, err))
		return false;
	if (live->namer && namer_is_busy(live->namer))
		return true;
	/* A module goes at its second idle check, so a whole batch of naming precedes that. */
	pipeline_release_idle(live->pipeline);
	return !live_is_yet_to_forget(live) || forget(live, err);
}

bool live_tend(struct live *live, struct error *err)
{
	return !live->namer || (tidy(live, err) && namer_go_on(live->namer, err));
}

bool live_end_round(struct live *live, struct error *err)
{
	static const uint8_t header[RECORD_HEADER_SIZE];
	struct raw_record end = { header, sizeof header, RECORD_FINISHED_ROUND,
				  .offset = NO_OFFSET };
	return tidy(live, err) && pipeline_add(live->pipeline, &end, NULL, err) &&
	       (!live->namer || namer_go_on(live->namer, err));
}

static bool advise(struct live *live, struct error *err)
{
	const struct notifier *notifier = live->symbol_options.notifier;
	/* An abandoned thread may hold a module's lock for long. */
	bool may_use_modules = !(live->namer && namer_is_abandoned(live->namer));
	SCOPED(runtime_advice) struct runtime_advice advice = { 0 };
	if (may_use_modules && !runtime_watch_advise(&live->runtimes, live->modules, &advice, err))
		return false;
	struct cut_report cuts = { 0 };
	if (advice.needs_new_run && !cut_tally_report(&live->unwinder.cuts, false, &cuts, err))
		return false;
	bool mends_cuts = cuts.count && cuts.causes[0].cut == CUT_GENERATED_CODE;
	bool may_load = may_use_modules && !live->runtimes.goes_on;
	if (!mends_cuts && !unwinder_tell_of_cuts(&live->unwinder, may_load, notifier, err))
		return false;
	live->has_advised = advice.text.size || unwinder_has_many_cuts(&live->unwinder);
	if (advice.text.size)
		notify_of(notifier,
			  &(struct notice){ buffer_text(&advice.text), buffer_text(&advice.remedy),
					    .level = NOTICE_WARNING });
	return true;
}

bool live_advise(struct live *live, struct error *err)
{
	live->runtimes.goes_on = false;
	return live->has_advised || advise(live, err);
}

/* A run of days can't wait for its end to advise, nor count all that time. */
bool live_begin_stretch(struct live *live, struct error *err)
{
	pipeline_forget_locations(live->pipeline);
	uint64_t now = system_now_ns();
	if (now - live->counting_since_ns < ADVISE_EVERY_NS)
		return true;
	live->counting_since_ns = now;
	live->runtimes.goes_on = true;
	if (!live->has_advised && !advise(live, err))
		return false;
	unwinder_forget_cuts(&live->unwinder);
	return runtime_watch_start_anew(&live->runtimes, err);
}
