#include "base/scoped.h"
#include "jobs/conversion.h"
#include "lib/boundary.h"

#include <errno.h>

struct iteration {
	pconv_sample_fn *visit;
	void *context;
	bool is_stopped;
	ARRAY(struct pconv_frame) frames;
	ARRAY(const struct pconv_frame *) pointers;
};

static bool add_frames(struct iteration *iteration, const struct stack_table *table,
		       const struct location *location, uint64_t address)
{
	static const uint32_t flags[LOCATION_KINDS] = {
		[LOCATION_KERNEL] = PCONV_FRAME_KERNEL,
		[LOCATION_JIT] = PCONV_FRAME_JIT,
		[LOCATION_TRUNCATED] = PCONV_FRAME_TRUNCATED,
		[LOCATION_NO_STACK] = PCONV_FRAME_NO_STACK,
		[LOCATION_UNKNOWN_STATE] = PCONV_FRAME_UNKNOWN_STATE,
		[LOCATION_BLOCKED] = PCONV_FRAME_BLOCKED,
		[LOCATION_PREEMPTED] = PCONV_FRAME_PREEMPTED,
	};
	const char *module = location->module ? module_info(location->module)->path : NULL;
	for (uint32_t i = 0; i < MAX(location->frame_count, 1); i++) {
		struct source_frame source = { 0 };
		if (location->frame_count)
			source = table->frames.items[location->first_frame + i];
		struct pconv_frame frame = { address,	  source.function, module,
					     source.file, source.line,	   flags[location->kind] };
		if (i + 1 < location->frame_count)
			frame.flags |= PCONV_FRAME_INLINED;
		if (!ARRAY_PUSH(&iteration->frames, frame))
			return false;
	}
	return true;
}

static bool show_sample(struct iteration *iteration, const struct stack_table *table,
			const struct resolved_sample *sample, struct error *err)
{
	iteration->frames.count = iteration->pointers.count = 0;
	for (struct frame_walk walk = frame_walk_start(table, sample); frame_walk_next(&walk);)
		if (!add_frames(iteration, table, &table->locations.items[walk.location],
				walk.address))
			return FAIL_MEMORY(err);
	for (size_t i = 0; i < iteration->frames.count; i++)
		if (!ARRAY_PUSH(&iteration->pointers, &iteration->frames.items[i]))
			return FAIL_MEMORY(err);

	const struct sample *fields = &sample->record->sample;
	struct pconv_sample shown = { .event = sample->event->name,
				      .comm = sample->comm,
				      .time = fields->time,
				      .weight = sample->weight,
				      .pid = fields->pid,
				      .tid = fields->tid,
				      .cpu = fields->cpu,
				      .frame_count = (uint32_t)iteration->frames.count,
				      .frames = iteration->pointers.items };
	iteration->is_stopped = iteration->visit(iteration->context, &shown);
	return !iteration->is_stopped || FAIL_OS(err, ECANCELED, "the caller has seen enough");
}

static bool show_samples(void *context, const struct sample_group *group, struct error *err)
{
	for (size_t i = 0; i < group->count; i++)
		if (!show_sample(context, group->table, &group->samples[i], err))
			return false;
	return true;
}

static bool iterate(const char *path, const struct pconv_sample_options *given,
		    struct iteration *iteration, struct error *err)
{
	struct pconv_sample_options options;
	if (!boundary_need(path, "path", err) ||
	    !boundary_load_options(&options, sizeof options, given, PCONV_SALVAGE | PCONV_NO_INLINE,
				   err))
		return false;
	struct boundary_notifier notices;
	const struct notifier *notifier =
		boundary_notifier(&notices, options.notice, options.notice_context);
	bool inlines = !(options.flags & PCONV_NO_INLINE);
	struct input_options input = {
		.paths = &path,
		.path_count = 1,
		.member = options.member,
		.salvage = options.flags & PCONV_SALVAGE,
		.filter = { .event = options.event },
		.symbols = { .symfs = options.symfs,
			     .kallsyms = options.kallsyms,
			     .vmlinux = options.vmlinux,
			     .inlines = inlines,
			     .lines = inlines,
			     .notifier = notifier },
		.jobs = 1, /* so that the caller's function runs on its own thread, in order */
		.notifier = notifier,
	};
	struct sink sink = { .resolution = RESOLVE_NAMES,
			     .needs_order = true,
			     .take = show_samples,
			     .context = iteration };
	SCOPED(opened_input) struct opened_input opened = { 0 };
	SCOPED(profile) struct profile profile = { 0 };
	return input_open(&opened, &input, input_reader_options(&input, 0), NULL, err) &&
	       conversion_run(&opened, (struct summary_detail){ 0 }, &sink, &profile, err) &&
	       input_has_chosen_event(&opened, &profile.census, err) &&
	       conversion_diagnose(&opened, &profile, ALL_EVENTS, err);
}

enum pconv_status pconv_for_each_sample(const char *path,
					const struct pconv_sample_options *options,
					pconv_sample_fn *visit, void *context,
					struct pconv_error *error)
{
	struct iteration iteration = { visit, context };
	struct error err;
	bool ok = iterate(path, options, &iteration, &err) || iteration.is_stopped;
	free(iteration.frames.items);
	free(iteration.pointers.items);
	return boundary_status(ok, &err, error);
}
