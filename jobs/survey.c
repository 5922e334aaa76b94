#include "jobs/survey.h"

#include "base/scoped.h"
#include "profile/waits.h"
#include "reader/extent.h"
#include "reader/identify.h"

#include <errno.h>
#include <fcntl.h>

enum {
	/* The recorder splits waits a moment before it starts the next file. */
	WAIT_MARGIN_NS = 1000 * 1000 * 1000,
};

/* What can't be opened is left for the reader to explain. */
static bool copy_if_stream(struct surveyed_file *file, struct error *err)
{
	const char *path = *file->path;
	if (input_can_be_read_twice(path))
		return true;
	SCOPED(fd)
	int fd = strcmp(path, "-") != 0 ? open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC)
					: fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	if (fd < 0 || isatty(fd))
		return true;
	if ((file->copy = file_open_temporary(err)) < 0)
		return false;
	struct extent_producer input = extent_producer_over((struct extent){ fd, 0, UNKNOWN_SIZE });
	SCOPED(window) struct window window = { .producer = &input.producer };
	bool is_foreign = identify(&window) == CONTENT_FOREIGN;
	for (; window_fill(&window, 1); window.start = window.end) {
		struct bytes bytes = window_bytes(&window);
		if (!file_write_at(file->copy, bytes.data, bytes.size, window_offset(&window)))
			return FAIL_OS(err, errno, "can't copy it to a temporary file");
		/* Its start is enough to explain it, and it may never end. */
		if (is_foreign)
			return true;
	}
	return window_ended_well(&window, err);
}

static bool states_its_times(const struct recording *recording)
{
	const struct sample_times *times = &recording->sample_times;
	return times->present && times->first && times->first <= times->last &&
	       is_possible_time(times->last);
}

/* A run's record precedes the first sample. The samples are read only for times that they lack. */
static bool read_enough(struct reader *reader, bool needs_times, struct surveyed_file *file,
			struct error *err)
{
	const struct recording *recording = reader_recording(reader);
	struct raw_record raw;
	enum reader_step step;
	file->first = file->last = 0;
	while ((step = reader_next(reader, &raw, err)) == READER_RECORD) {
		if (raw.type != RECORD_SAMPLE && !recording->run.present)
			continue;
		if (states_its_times(recording)) {
			file->first = recording->sample_times.first;
			file->last = recording->sample_times.last;
			return true;
		}
		if (!needs_times && !recording->run.present)
			return true;
		if (raw.type == RECORD_SAMPLE && raw.time && is_possible_time(raw.time)) {
			file->first = file->first ? MIN(file->first, raw.time) : raw.time;
			file->last = MAX(file->last, raw.time);
		} else if (raw.type == RECORD_SAMPLE) {
			file->has_untimed_samples = true;
		}
	}
	return step == READER_END;
}

/* A wait has the time of its end, and a damaged file has lost samples that may be later. */
static void set_limits(const struct recording *recording, const struct sample_filter *filter,
		       struct surveyed_file *file)
{
	const struct event_list *events = &recording->events;
	bool is_by_wall = events->first_of_role[ROLE_UNSAMPLED];
	bool is_derived = waits_are_derived(events, wait_request_of(filter->event));
	file->has_waits = is_by_wall || is_derived || events->first_of_role[ROLE_WAITS];
	file->earliest = file->first ? file->first : UINT64_MAX;
	file->latest = file->last;
	uint64_t margin = file->has_waits ? MIN(file->run.start, WAIT_MARGIN_NS) : 0;
	if (file->run.present && (file->has_waits || file->is_damaged))
		file->earliest = MIN(file->earliest, file->run.start - margin);
	else if ((file->has_waits && !is_by_wall) || (file->is_damaged && !file->first))
		file->earliest = 0;
	/* The conversion then tells of them. */
	if (file->has_untimed_samples)
		file->earliest = 0;
	if (is_derived || file->has_untimed_samples ||
	    (file->is_damaged && !states_its_times(recording)))
		file->latest = UINT64_MAX;
}

static bool read_head(const struct input_options *input, bool salvage, struct surveyed_file *file,
		      struct error *err)
{
	struct reader_options options = { .path = *file->path,
					  .copy = file->copy >= 0 ? &file->copy : NULL,
					  .member = input->member,
					  .salvage = salvage,
					  .skips_packed_files = true };
	struct reader *reader = reader_open(&options, err);
	bool ok = reader && read_enough(reader, day_range_is_set(&input->filter.days), file, err);
	if (ok) {
		const struct recording *recording = reader_recording(reader);
		file->run = recording->run;
		file->clock = recording_clock(recording);
		file->is_damaged = reader_has_salvaged(reader);
		file->is_pipe_layout = recording->layout == LAYOUT_PIPE;
		set_limits(recording, &input->filter, file);
	}
	reader_free(reader);
	return ok;
}

bool survey_file(const struct input_options *input, struct surveyed_file *file, struct error *err)
{
	if (!copy_if_stream(file, err)) {
		error_in_file(err, input_name_of(*file->path));
		return false;
	}
	if (read_head(input, input->salvage, file, err))
		return true;
	/* Damage is no fault if the file turns out not to be needed, which takes its clock. */
	return err->salvageable && read_head(input, true, file, &(struct error){ 0 }) &&
	       (file->clock.present || !day_range_is_set(&input->filter.days));
}
