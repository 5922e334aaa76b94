#include "jobs/record/unwinder.h"

#include "convert/diagnosis.h"
#include "profile/pipeline.h"

enum {
	LARGEST_RECORD = 65528,
};

struct unwinder {
	const struct recording *recording;
	struct write_behind *output;
	struct symbol_options symbol_options;
	struct image_cache *images;
	struct module_set *modules;
	struct census census;
	struct pipeline *pipeline;
	struct buffer encoded, shortened;
	uint64_t cuts[CUT_KINDS];
};

bool unwinder_takes(const struct attr *attr)
{
	/* CALL_GRAPH_DWARF, whose copies are stored as they are, leaves the user chain out. */
	return (attr->sample_type & SAMPLE_STACK_USER) &&
	       !(attr->flags & ATTR_EXCLUDE_CALLCHAIN_USER);
}

struct attr unwinder_output_attr(const struct attr *attr)
{
	struct attr output = *attr;
	if (unwinder_takes(attr)) {
		output.sample_type &= ~(uint64_t)(SAMPLE_REGS_USER | SAMPLE_STACK_USER);
		output.regs_user = output.stack_user = 0;
		output.max_stack = UINT16_MAX; /* a chain of 127 frames is not thereby a cut one */
	}
	return output;
}

/* Recursion can make a chain that is longer than a record. */
static bool fit_chain(struct unwinder *unwinder, const struct record *record, struct words *chain,
		      struct error *err)
{
	const struct sample *sample = &record->sample;
	size_t others = record->raw.size - 8 * sample->callchain.count - sample->user_stack_size;
	size_t room = (LARGEST_RECORD - others) / 8;
	if (chain->count <= room)
		return true;
	struct buffer *shortened = &unwinder->shortened;
	shortened->size = 0;
	buffer_append(shortened, chain->data, 8 * (room - 1));
	buffer_append_uint(shortened, CHAIN_TRUNCATED, 8);
	*chain = (struct words){ shortened->data, room, HOST_BIG_ENDIAN };
	return !shortened->failed || FAIL_MEMORY(err);
}

static bool write_sample(struct unwinder *unwinder, const struct resolved_sample *sample,
			 struct error *err)
{
	struct record record = *sample->record;
	struct words chain = sample->chain;
	if (!fit_chain(unwinder, &record, &chain, err))
		return false;
	unwinder->cuts[chain.count < sample->chain.count ? CUT_DEPTH_LIMIT : sample->cut]++;

	struct buffer *encoded = &unwinder->encoded;
	record.sample.callchain = chain;
	record.raw.event = unwinder->recording->events.all.items[record.raw.event->index];
	encoded->size = 0;
	return record_encode(&record, encoded, err) &&
	       write_behind_add(unwinder->output, (struct bytes){ encoded->data, encoded->size },
				err);
}

static bool write_samples(void *context, const struct sample_group *group, struct error *err)
{
	for (size_t i = 0; i < group->count; i++)
		if (!write_sample(context, &group->samples[i], err))
			return false;
	return true;
}

struct unwinder *unwinder_new(const struct recording *recording, struct write_behind *output,
			      const struct notifier *notifier, struct error *err)
{
	struct unwinder *unwinder = malloc(sizeof *unwinder);
	if (!unwinder) {
		error_set_no_memory(err);
		return NULL;
	}
	*unwinder = (struct unwinder){ recording, output,
				       .symbol_options = { .live = true, .notifier = notifier },
				       .encoded.big_endian = HOST_BIG_ENDIAN,
				       .shortened.big_endian = HOST_BIG_ENDIAN };
	struct sink sink = { .resolution = RESOLVE_CHAIN,
			     .take = write_samples,
			     .context = unwinder };
	struct pipeline_options options = { .recording = recording,
					    .sinks = &sink,
					    .sink_count = 1,
					    .jobs = 1,
					    .census = &unwinder->census,
					    .is_live = true };
	if ((unwinder->images = image_cache_new(&unwinder->symbol_options, err)) &&
	    (options.modules = unwinder->modules =
		     module_set_new(unwinder->images, recording, NULL, err)) &&
	    (unwinder->pipeline = pipeline_new(&options, err)))
		return unwinder;
	unwinder_free(unwinder);
	return NULL;
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	pipeline_free(unwinder->pipeline);
	census_free(&unwinder->census);
	module_set_free(unwinder->modules);
	image_cache_free(unwinder->images);
	buffer_free(&unwinder->encoded);
	buffer_free(&unwinder->shortened);
	free(unwinder);
}

bool unwinder_add(struct unwinder *unwinder, const struct raw_record *raw, struct error *err)
{
	bool is_sample = raw->type == RECORD_SAMPLE;
	if (is_sample && unwinder_takes(&raw->event->attr))
		return pipeline_add(unwinder->pipeline, raw, NULL, err);
	return write_behind_add(unwinder->output, (struct bytes){ raw->data, raw->size }, err) &&
	       (is_sample || pipeline_add(unwinder->pipeline, raw, NULL, err));
}

bool unwinder_end_round(struct unwinder *unwinder, struct error *err)
{
	static const uint8_t header[RECORD_HEADER_SIZE];
	struct raw_record end = { header, sizeof header, RECORD_FINISHED_ROUND,
				  .offset = NO_OFFSET };
	pipeline_release_idle(unwinder->pipeline);
	return pipeline_add(unwinder->pipeline, &end, NULL, err);
}

void unwinder_tell_of_cuts(const struct unwinder *unwinder)
{
	uint64_t samples = unwinder->census.samples, cut = samples - unwinder->cuts[CUT_NONE];
	diagnose_live_cuts(cut, samples, cut_commonest(unwinder->cuts),
			   unwinder->symbol_options.notifier);
}
