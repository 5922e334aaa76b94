#include "jobs/pass.h"

#include "jobs/read_ahead.h"
#include "order/sequencer.h"
#include "profile/event_match.h"

#include <sys/stat.h>
#include <unistd.h>

/* Lets symbols/ notice a binary that was overwritten after it was recorded. */
static void tell_time_of_writing(struct module_set *modules, const char *path)
{
	struct stat status;
	if (strcmp(path, "-") != 0 ? stat(path, &status) : fstat(STDIN_FILENO, &status))
		return;
	if (S_ISREG(status.st_mode) && status.st_mtim.tv_sec > 0)
		module_set_written_at(modules, (uint64_t)status.st_mtim.tv_sec * 1000000000 +
						       (uint64_t)status.st_mtim.tv_nsec);
}

bool pass_open(struct pass *pass, const struct input_options *input, size_t index,
	       struct image_cache *images, struct error *err)
{
	pass->input = input;
	if (!pass->reader_options.path)
		pass->reader_options = input_reader_options(input, index);
	pass->name = input_name(input, index);
	if (!(pass->reader = reader_open(&pass->reader_options, err)))
		return false;
	pass->recording = reader_recording(pass->reader);
	if (!images && !(images = pass->own_images = image_cache_new(&input->symbols, err)))
		return false;
	pass->modules = module_set_new(images, pass->recording, reader_pack(pass->reader), err);
	if (pass->modules)
		tell_time_of_writing(pass->modules, pass->reader_options.path);
	return pass->modules;
}

void drop_pass(struct pass *pass)
{
	profile_free(pass->profile);
	summary_free(&pass->summary);
	census_free(&pass->census);
	module_set_free(pass->modules);
	image_cache_free(pass->own_images);
	reader_free(pass->reader);
}

struct flow {
	struct pass *pass;
	struct sequencer sequencer;
	bool record_is_bad;
	struct error *first_damage;
};

static bool take_record(void *context, const struct raw_record *raw, struct error *err)
{
	struct flow *flow = context;
	struct pass *pass = flow->pass;
	struct record record;
	if (!record_decode(raw, pass->recording->big_endian, &record, err)) {
		flow->record_is_bad = true;
		return false;
	}
	return census_add(&pass->census, pass->recording, &record, err) &&
	       profile_add(pass->profile, &record, err);
}

static bool look_for_damage(void *context, const struct raw_record *raw, struct error *err)
{
	struct flow *flow = context;
	struct record record;
	if (raw->offset < flow->first_damage->offset &&
	    !record_decode(raw, flow->pass->recording->big_endian, &record, err)) {
		*flow->first_damage = *err;
		flow->record_is_bad = true;
	}
	return true;
}

/* A record that still waits for its turn may be what threw the reader off. */
static void find_first_damage(struct flow *flow, struct error *err)
{
	struct error later;
	flow->first_damage = err;
	flow->sequencer.deliver = look_for_damage;
	if (!sequencer_flush(&flow->sequencer, &later))
		*err = later;
}

static bool take_batch(void *context, struct batch *batch, struct batch **spares, struct error *err)
{
	struct flow *flow = context;
	if (!sequencer_add(&flow->sequencer, batch, err))
		return false;
	*spares = order_take_spares(flow->sequencer.order);
	return true;
}

static void stand_aside(void *context)
{
	const struct flow *flow = context;
	profile_wait_for_loading(flow->pass->profile);
}

bool pass_run(struct pass *pass, struct summary_detail detail, struct sample_sink sink,
	      struct error *err)
{
	unsigned jobs = input_jobs(pass->input);
	struct profile_options options = { .recording = pass->recording,
					   .modules = pass->modules,
					   .filter = &pass->input->filter,
					   .detail = detail,
					   .sink = sink,
					   .summary = &pass->summary,
					   .may_load_ahead = jobs > 1 && pass->recording->layout !=
										 LAYOUT_PIPE };
	if (!(pass->profile = profile_new(&options, err)))
		return false;

	struct flow flow = { pass,
			     { take_record, &flow, pass->recording->layout == LAYOUT_DIRECTORY } };
	bool ok = read_ahead(pass->reader, jobs > 1,
			     (struct batch_sink){ take_batch, stand_aside, &flow },
			     pass->input->notifier, err) &&
		  sequencer_flush(&flow.sequencer, err);
	if (!ok && (err->status == STATUS_MALFORMED || err->status == STATUS_TRUNCATED) &&
	    err->offset != NO_OFFSET)
		find_first_damage(&flow, err);
	sequencer_free(&flow.sequencer);
	if (flow.record_is_bad)
		reader_blame(pass->reader, err);

	ok = ok && profile_finish(pass->profile, jobs, err);
	if (!ok)
		error_in_file(err, pass->name);
	return ok;
}

bool pass_has_chosen_event(const struct pass *pass, struct error *err)
{
	const char *event = pass->input->filter.event;
	if (!event || event_names_check(&pass->recording->events, event, err))
		return true;
	error_in_file(err, pass->name);
	return false;
}
