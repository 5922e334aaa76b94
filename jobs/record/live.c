#include "jobs/record/live.h"

#include "base/scoped.h"
#include "profile/pipeline.h"

#include <stdlib.h>

struct live {
	struct write_behind *output;
	struct recording recording; /* a shallow copy, which stays as it is at the file's end */
	struct symbol_options symbol_options;
	struct image_cache *images;
	struct module_set *modules;
	struct census census;
	struct pipeline *pipeline;
	struct unwinder unwinder;
	struct runtime_watch runtimes;
	struct namer *namer; /* or NULL */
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
	*live = (struct live){ options->output, *options->recording,
			       .symbol_options = { .inlines = options->stores_names,
						   .lines = options->stores_names,
						   .live = options->reads_files,
						   .notifier = options->notifier },
			       .unwinder = { options->recording, options->output,
					     options->wait_stacks } };
	runtime_watch_init(&live->runtimes, options->runtime_start);
	struct write_behind *stream = options->is_stream ? options->output : NULL;
	if ((live->images = image_cache_new(&live->symbol_options, err)) &&
	    (live->modules = module_set_new(live->images, &live->recording, NULL, err)) &&
	    (!options->stores_names || (live->namer = namer_new(stream, options->notifier, err))) &&
	    start_pipeline(live, err))
		return live;
	live_free(live);
	return NULL;
}

void live_free(struct live *live)
{
	if (!live)
		return;
	namer_free(live->namer);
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
		return write_behind_add(live->output, written, err);
	if (raw->type != RECORD_SAMPLE)
		return write_behind_add(live->output, written, err) &&
		       runtime_watch_add(&live->runtimes, raw, err) &&
		       pipeline_add(live->pipeline, raw, NULL, err);
	const struct attr *attr = &raw->event->attr;
	if (unwinder_takes(attr))
		return pipeline_add(live->pipeline, raw, NULL, err);
	/* A copy of the stack that is stored is unwound later, with the binaries at hand. */
	bool is_named = live->namer && !(attr->sample_type & SAMPLE_STACK_USER);
	return write_behind_add(live->output, written, err) &&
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

bool live_end_round(struct live *live, struct error *err)
{
	static const uint8_t header[RECORD_HEADER_SIZE];
	struct raw_record end = { header, sizeof header, RECORD_FINISHED_ROUND,
				  .offset = NO_OFFSET };
	struct namer *namer = live->namer;
	if (namer && !namer_collect(namer, err))
		return false;
	/* A module goes at its second idle check, so a whole batch of naming precedes that. */
	if (!namer || !namer_is_busy(namer))
		pipeline_release_idle(live->pipeline);
	return pipeline_add(live->pipeline, &end, NULL, err) && (!namer || namer_go_on(namer, err));
}

bool live_advise(const struct live *live, struct error *err)
{
	const struct notifier *notifier = live->symbol_options.notifier;
	/* An abandoned thread may hold a module's lock for long. */
	bool may_use_modules = !live_is_abandoned(live);
	SCOPED(runtime_advice) struct runtime_advice advice = { 0 };
	if (may_use_modules && !runtime_watch_advise(&live->runtimes, live->modules, &advice, err))
		return false;
	struct cut_report cuts = { 0 };
	if (advice.needs_new_run && !cut_tally_report(&live->unwinder.cuts, false, &cuts, err))
		return false;
	bool mends_cuts = cuts.count && cuts.causes[0].cut == CUT_GENERATED_CODE;
	if (!mends_cuts && !unwinder_tell_of_cuts(&live->unwinder, may_use_modules, notifier, err))
		return false;
	if (advice.text.size)
		notify_of(notifier,
			  &(struct notice){ buffer_text(&advice.text), buffer_text(&advice.remedy),
					    .level = NOTICE_WARNING });
	return true;
}

bool live_finish_names(struct live *live, struct naming_watch watch, struct stored_names *names,
		       struct error *err)
{
	return !live->namer || namer_finish(live->namer, watch, names, err);
}

bool live_is_abandoned(const struct live *live)
{
	return live->namer && namer_is_abandoned(live->namer);
}
