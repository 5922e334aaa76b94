#include "jobs/html_sources.h"

#include <stdlib.h>

static bool add_line(struct html_sources *sources, const struct source_frame *frame,
		     struct build_time built)
{
	uint32_t index = intern_add_text(&sources->paths, frame->file);
	if (index == NO_INDEX || (index == sources->count &&
				  !ARRAY_PUSH(sources, (struct html_source){ .built = built })))
		return false;
	struct html_source *source = &sources->items[index];
	/* A header is in many modules, and must be older than each. */
	if (built.ns && (!source->built.ns || built.ns < source->built.ns))
		source->built = built;
	return ARRAY_PUSH(&source->sampled, frame->line);
}

/* `times` has one for each module. */
static bool list_lines(struct html_sources *sources, const struct summary *summary,
		       const struct build_time *times)
{
	for (size_t i = 0; i < summary->locations.count; i++) {
		const struct summary_location *location = &summary->locations.items[i];
		for (uint32_t j = 0; location->module != NO_INDEX && j < location->frame_count;
		     j++) {
			const struct source_frame *frame =
				&summary->frames.items[location->first_frame + j];
			if (frame->file && frame->line &&
			    !add_line(sources, frame, times[location->module]))
				return false;
		}
	}
	return true;
}

static bool list_files(struct html_sources *sources, const struct input_options *input,
		       const struct summary *summary, struct error *err)
{
	uint64_t recorded_ns = input_recorded_ns(input, summary->start_wall_ns);
	struct build_time *times = calloc(summary->modules.count + 1, sizeof *times);
	bool ok = times;
	for (size_t i = 0; ok && i < summary->modules.count; i++) {
		const struct summary_module *module = &summary->modules.items[i];
		ok = source_build_time(&input->sources, module->path, &module->build_id,
				       recorded_ns, &times[i], err);
	}
	ok = ok && list_lines(sources, summary, times);
	free(times);
	return ok || FAIL_MEMORY(err);
}

static void tell_of_problems(const struct html_sources *sources, const struct notifier *notifier)
{
	size_t unread = 0, changed = 0;
	for (size_t i = 0; i < sources->count; i++) {
		const struct source_file *file = &sources->items[i].file;
		unread += !source_file_was_read(file);
		changed += source_file_was_read(file) && file->state != SOURCE_READ;
	}
	if (!sources->count)
		notify(notifier, NOTICE_WARNING,
		       "no sample has a source line, so the page has no source\n"
		       "build with -g");
	if (unread)
		notify(notifier, unread == sources->count ? NOTICE_WARNING : NOTICE_NOTE,
		       "%zu of %zu source files are missing or can't be read\n"
		       "--source-prefix OLD=NEW finds a tree that has moved",
		       unread, sources->count);
	if (changed)
		notify(notifier, NOTICE_WARNING,
		       "%zu of %zu source files may have changed since the build, so their text "
		       "may not fit their lines",
		       changed, sources->count);
}

bool html_sources_read(struct html_sources *sources, const struct input_options *input,
		       const struct summary *summary, struct error *err)
{
	if (!list_files(sources, input, summary, err))
		return false;
	for (uint32_t i = 0; i < sources->count; i++) {
		struct html_source *source = &sources->items[i];
		uint32_t last_line = 0;
		for (size_t j = 0; j < source->sampled.count; j++)
			last_line = MAX(last_line, source->sampled.items[j]);
		if (!source_file_read(&source->file, &input->sources,
				      intern_text(&sources->paths, i), source->built, last_line,
				      err))
			return false;
	}
	tell_of_problems(sources, input->notifier);
	return true;
}
