#include "base/scoped.h"
#include "convert/diagnosis.h"
#include "lib/boundary.h"

struct iteration {
	pconv_sample_fn *visit;
	void *context;
	bool is_stopped;
	ARRAY(struct pconv_frame) frames;
	ARRAY(const struct pconv_frame *) pointers;
};

static bool add_frames(struct iteration *iteration, const struct summary *summary, uint32_t stack,
		       uint64_t address)
{
	static const uint32_t flags[] = {
		[LOCATION_KERNEL] = PCONV_FRAME_KERNEL,
		[LOCATION_JIT] = PCONV_FRAME_JIT,
		[LOCATION_TRUNCATED] = PCONV_FRAME_TRUNCATED,
	};
	const struct summary_location *location =
		&summary->locations.items[summary->stacks.items[stack].location];
	const char *module =
		location->module == NO_INDEX ? NULL : summary->modules.items[location->module].path;
	for (uint32_t i = 0; i < MAX(location->frame_count, 1); i++) {
		struct source_frame source = { 0 };
		if (location->frame_count)
			source = summary->frames.items[location->first_frame + i];
		struct pconv_frame frame = { address,	  source.function, module,
					     source.file, source.line,	   flags[location->kind] };
		if (i + 1 < location->frame_count)
			frame.flags |= PCONV_FRAME_INLINED;
		if (!ARRAY_PUSH(&iteration->frames, frame))
			return false;
	}
	return true;
}

static bool show_sample(void *context, const struct profile_sample *sample, struct error *err)
{
	struct iteration *iteration = context;
	iteration->frames.count = iteration->pointers.count = 0;
	uint32_t stack = sample->stack;
	for (size_t i = 0; i < sample->chain.count; i++) {
		uint64_t address = words_at(sample->chain, i);
		if (address >= CHAIN_FIRST_MARKER)
			continue;
		if (!add_frames(iteration, sample->summary, stack, address))
			return FAIL_MEMORY(err);
		stack = sample->summary->stacks.items[stack].parent;
	}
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
	return !iteration->is_stopped || FAIL(err, STATUS_OK, "stopped");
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
		.notifier = notifier,
	};
	SCOPED(pass) struct pass pass = { 0 };
	return pass_open(&pass, &input, 0, NULL, err) &&
	       pass_run(&pass, (struct summary_detail){ 0 },
			(struct sample_sink){ show_sample, iteration }, err) &&
	       pass_has_chosen_event(&pass, err) && diagnose_aloud(&pass, err);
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
