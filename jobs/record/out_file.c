#include "jobs/record/out_file.h"

#include "base/scoped.h"

struct listed_id {
	enum cpu_mode mode;
	struct build_id id;
	bool is_ambiguous; /* several files had its path */
};

/* The file layout names its events at the end, which a killed recording lacks. */
static bool write_opening(struct out_file *file, const struct run_part *part, struct error *err)
{
	const struct event_list *events = &file->recording.events;
	SCOPED(buffer) struct buffer records = { .big_endian = HOST_BIG_ENDIAN };
	if (part->present)
		run_part_append(part, &records);
	for (size_t i = 0; i < events->all.count; i++) {
		const struct event *event = events->all.items[i];
		struct record update = {
			.raw.type = RECORD_EVENT_UPDATE,
			.event_update = { UPDATE_NAME, event->ids.items[0], event->name },
		};
		if (!record_encode(&update, &records, err))
			return false;
	}
	return write_behind_add(file->output, (struct bytes){ records.data, records.size }, err);
}

struct out_file *out_file_open(const struct writer_options *options,
			       const struct recording *recording, const struct run_part *part,
			       struct error *err)
{
	struct out_file *file = calloc(1, sizeof *file);
	if (!file) {
		error_set_no_memory(err);
		return NULL;
	}
	file->recording = *recording;
	/* The time of day drifts from the samples' clock, and jumps when the machine sleeps. */
	if (part->wall_ns) {
		file->recording.clock.wall_ns = part->wall_ns;
		file->recording.clock.clock_ns = part->clock_ns;
	}
	if ((file->writer = writer_open(options, &file->recording, err)) &&
	    (file->output = write_behind_new(file->writer, err)) && write_opening(file, part, err))
		return file;
	out_file_free(file);
	return NULL;
}

void out_file_free(struct out_file *file)
{
	if (!file)
		return;
	write_behind_free(file->output);
	writer_free(file->writer);
	free(file->recording.build_ids.items);
	stored_names_free(&file->recording.names);
	intern_free(&file->paths);
	free(file->ids.items);
	free(file);
}

static bool list_id(struct out_file *file, const char *path, struct listed_id listed)
{
	uint32_t number = intern_add_text(&file->paths, path);
	if (number == NO_INDEX || (number == file->ids.count && !ARRAY_PUSH(&file->ids, listed)))
		return false;
	struct listed_id *first = &file->ids.items[number];
	first->is_ambiguous |= !build_ids_are_equal(&first->id, &listed.id);
	return true;
}

static bool note_record(struct out_file *file, const struct raw_record *raw, struct error *err)
{
	if (raw->type == RECORD_SAMPLE) {
		struct sample_times *times = &file->times;
		times->first = file->samples++ ? MIN(times->first, raw->time) : raw->time;
		times->last = MAX(times->last, raw->time);
		times->present = true;
	}
	bool is_loss = raw->type == RECORD_LOST || raw->type == RECORD_LOST_SAMPLES;
	if (raw->type != RECORD_MMAP2 && raw->type != RECORD_BUILD_ID && !is_loss)
		return true;
	struct record record;
	if (!record_decode(raw, HOST_BIG_ENDIAN, &record, err))
		return false;
	if (is_loss) {
		loss_add(&file->loss, &record);
		return true;
	}
	enum cpu_mode mode = raw->misc & MISC_CPU_MODE;
	bool ok = raw->type == RECORD_BUILD_ID
			  ? list_id(file, record.build_id.path,
				    (struct listed_id){ mode, record.build_id.id })
			  : !record.mmap.executable ||
				    list_id(file, record.mmap.path,
					    (struct listed_id){ mode, record.mmap.build_id });
	return ok || FAIL_MEMORY(err);
}

bool out_file_add(struct out_file *file, struct bytes records, struct error *err)
{
	file->added += records.size;
	struct raw_record raw;
	for (size_t at = 0; at < records.size;)
		if (!record_take_own(&file->recording.events, records.data, &at, &raw, err) ||
		    !note_record(file, &raw, err))
			return false;
	return write_behind_add(file->output, records, err);
}

static bool list_build_ids(struct out_file *file, struct error *err)
{
	for (uint32_t i = 0; i < file->ids.count; i++) {
		const struct listed_id *listed = &file->ids.items[i];
		struct build_id_entry entry = { -1, listed->mode, listed->id,
						intern_text(&file->paths, i) };
		/* Finding the vdso here, perf would look for it in its cache and nowhere else. */
		if (listed->id.size && !listed->is_ambiguous && strcmp(entry.path, "[vdso]") != 0 &&
		    !ARRAY_PUSH(&file->recording.build_ids, entry))
			return FAIL_MEMORY(err);
	}
	return true;
}

bool out_file_finish(struct out_file *file, struct buffer *names, struct wait_watch watch,
		     struct error *err)
{
	bool ok = write_behind_wait(file->output, watch, err);
	file->recording.names = (struct stored_names){ .log = *names, .parsed = names->size };
	*names = (struct buffer){ 0 };
	ok = list_build_ids(file, err) && ok;
	if (ok)
		file->recording.sample_times = file->times;
	file->has_failed_to_write = !write_behind_finish(file->output, watch, err);
	return ok && !file->has_failed_to_write;
}
