#include "jobs/repair.h"

#include "base/scoped.h"
#include "order/sequencer.h"
#include "profile/deferred.h"
#include "reader/extent.h"
#include "writer/writer.h"

#include <inttypes.h>

enum {
	PROGRESS_EVERY = 1 << 14, /* records */
	MOST_TYPES_NAMED = 8,
};

struct repair {
	struct reader *reader;
	const struct recording *recording;
	struct writer_options target;
	struct writer *writer; /* opened late, when a pipe has described its events */
	struct repair_summary *summary;

	struct left_out {
		uint32_t type;
		uint64_t count;
	} left_out[MOST_TYPES_NAMED];

	/* For samples whose user frames come in another record. */
	bool has_deferred;
	struct batch_pool batches;
	struct sequencer sequencer;
	struct deferred deferred;
	struct buffer encoded;
	uint64_t joined;
};

static bool start_writing(struct repair *r, struct error *err)
{
	if (r->writer)
		return true;
	if (!r->recording->events.all.count) {
		error_set(err, STATUS_TRUNCATED, NO_OFFSET,
			  "nothing is left to repair: the description of its events is lost");
		reader_blame(r->reader, err);
		return false;
	}
	r->writer = writer_open(&r->target, r->recording, err);
	return r->writer;
}

static bool put(struct repair *r, uint32_t type, struct bytes record, struct error *err)
{
	r->summary->records++;
	r->summary->samples += type == RECORD_SAMPLE;
	return start_writing(r, err) && writer_add(r->writer, record, err);
}

static bool put_joined(void *context, const struct record *sample, struct bytes attachment,
		       struct error *err)
{
	(void)attachment;
	struct repair *r = context;
	r->joined++;
	r->encoded.size = 0;
	return record_encode(sample, &r->encoded, err) &&
	       put(r, RECORD_SAMPLE, (struct bytes){ r->encoded.data, r->encoded.size }, err);
}

/* perf would take the device and the inode for a build id. */
static bool put_without_stray_flag(struct repair *r, struct record mapping, struct error *err)
{
	mapping.raw.misc &= ~MISC_MMAP_BUILD_ID;
	r->encoded.size = 0;
	return record_encode(&mapping, &r->encoded, err) &&
	       put(r, RECORD_MMAP2, (struct bytes){ r->encoded.data, r->encoded.size }, err);
}

static bool join(void *context, const struct timed_record *timed, struct error *err)
{
	struct repair *r = context;
	struct record record;
	if (!record_decode(&timed->raw, r->recording->big_endian, &record, err))
		return false;
	if (record.raw.type == RECORD_SAMPLE)
		return deferred_hold(&r->deferred, &record, (struct bytes){ 0 }, err);
	return record.raw.type != RECORD_CALLCHAIN_DEFERRED ||
	       deferred_release(&r->deferred, record.trailer.tid, &record.callchain_deferred, err);
}

static bool defer(struct repair *r, const struct raw_record *raw, struct error *err)
{
	r->has_deferred = true;
	return sequencer_add(&r->sequencer, raw, err);
}

/* Without rounds perf sorts the whole file, as merged files and samples written late need. */
static bool end_round(struct repair *r, const struct raw_record *raw, struct error *err)
{
	if (r->recording->layout == LAYOUT_DIRECTORY)
		return true;
	if (r->has_deferred)
		return sequencer_add(&r->sequencer, raw, err);
	return !r->writer || put(r, raw->type, (struct bytes){ raw->data, raw->size }, err);
}

static void leave_out(struct repair *r, uint32_t type)
{
	struct left_out *row = r->left_out;
	while (row->count && row->type != type && row < r->left_out + MOST_TYPES_NAMED - 1)
		row++;
	if (!row->count++)
		row->type = type;
}

/* What these hold is written in the header, or as records of its own. */
static bool is_absorbed(uint32_t type)
{
	return record_is_compressed(type) || record_is_piece(type) ||
	       (recording_is_changed_by(type) && type != RECORD_TIME_CONV &&
		type != RECORD_EVENT_UPDATE);
}

/* perf stops at the first record of a type that is newer than itself. */
static bool suits_perf(const struct record *record)
{
	uint32_t type = record->raw.type;
	if (type == RECORD_AUXTRACE)
		return record->auxtrace.data.size == record->auxtrace.size;
	return record_type_name(type) && type <= RECORD_FINISHED_INIT;
}

static bool take(struct repair *r, const struct record *record, struct error *err)
{
	const struct raw_record *raw = &record->raw;
	if (raw->type == RECORD_FINISHED_ROUND)
		return end_round(r, raw, err);
	if (raw->type == RECORD_CALLCHAIN_DEFERRED ||
	    (raw->type == RECORD_SAMPLE && deferred_is_needed(&record->sample)))
		return defer(r, raw, err);
	bool names_run = raw->type == RECORD_EVENT_TYPE &&
			 is_run_record((struct bytes){ raw->data, raw->size });
	if (is_absorbed(raw->type) && !names_run)
		return true;
	if (raw->type == RECORD_MMAP2 && record->mmap.has_stray_flag)
		return put_without_stray_flag(r, *record, err);
	if (suits_perf(record) && r->recording->events.all.count)
		return put(r, raw->type, (struct bytes){ raw->data, raw->size }, err);
	leave_out(r, raw->type);
	return true;
}

static bool tell_changes(const struct repair *r, const struct notifier *notifier, struct error *err)
{
	if (r->joined)
		notify(notifier, NOTICE_NOTE,
		       "joined %" PRIu64
		       " samples to their deferred call chains, for an older perf",
		       r->joined);
	SCOPED(buffer) struct buffer list = { 0 };
	for (size_t i = 0; i < MOST_TYPES_NAMED && r->left_out[i].count; i++) {
		const char *name = record_type_name(r->left_out[i].type);
		buffer_printf(&list, "%s%" PRIu64 " ", i ? ", " : "", r->left_out[i].count);
		if (i == MOST_TYPES_NAMED - 1)
			buffer_append_text(&list, "others");
		else if (name)
			buffer_append_text(&list, name);
		else
			buffer_printf(&list, "of type %u", r->left_out[i].type);
	}
	if (list.size)
		notify(notifier, NOTICE_WARNING, "left out records that perf can't open: %s",
		       buffer_text(&list));
	return !list.failed || FAIL_MEMORY(err);
}

static bool copy_records(struct repair *r, const struct notifier *notifier, struct error *err)
{
	struct raw_record raw;
	enum reader_step step;
	for (uint64_t count = 1; (step = reader_next(r->reader, &raw, err)) == READER_RECORD;
	     count++) {
		if (!take(r, reader_decoded(r->reader), err))
			return false;
		if (count % PROGRESS_EVERY == 0) {
			uint64_t done, total;
			reader_position(r->reader, &done, &total);
			notify_progress(notifier, "repairing", done, total);
		}
	}
	if (step == READER_FAILED || !sequencer_flush(&r->sequencer, err) ||
	    !deferred_release_all(&r->deferred, err))
		return false;
	if (!start_writing(r, err) || !writer_finish(r->writer, err))
		return false;
	r->summary->bytes = writer_size(r->writer);
	return tell_changes(r, notifier, err);
}

static bool send_copy(struct extent file, struct output *out, struct error *err)
{
	struct extent_producer input = extent_producer_over(file);
	SCOPED(window) struct window window = { .producer = &input.producer };
	for (; window_fill(&window, 1); window.start = window.end)
		if (!output_write(out, window_bytes(&window).data, window_left(&window), err))
			return false;
	return window_ended_well(&window, err);
}

bool repair_recording(struct reader_options options, struct output *out,
		      struct repair_summary *summary, struct error *err)
{
	/* The header is written last, so an output that can't seek gets a copy. */
	SCOPED(fd) int copy = out->target ? -1 : file_open_temporary(err);
	if (!out->target && copy < 0)
		return false;

	options.salvage = options.tail_first = true;
	*summary = (struct repair_summary){ 0 };
	struct repair r = {
		.reader = reader_open(&options, err),
		.target = { .fd = out->target ? out->fd : copy,
			    .name = out->target ? out->name : "a temporary file" },
		.summary = summary,
		.deferred.sink = { put_joined, &r },
	};
	if (!r.reader)
		return false;
	r.recording = reader_recording(r.reader);
	r.encoded.big_endian = r.recording->big_endian;
	sequencer_init(&r.sequencer, (struct sequence_taker){ join, NULL, &r }, &r.batches,
		       SEQUENCE_FILE);
	bool ok = copy_records(&r, options.notifier, err);
	if (!ok && err->status == STATUS_SYSTEM && r.writer)
		err->hint[0] = 0; /* the writer's is about a file that will not be kept */
	writer_free(r.writer);
	sequencer_free(&r.sequencer);
	batch_pool_free(&r.batches);
	deferred_free(&r.deferred);
	buffer_free(&r.encoded);
	reader_free(r.reader);
	return ok && (copy < 0 || send_copy((struct extent){ copy, 0, summary->bytes }, out, err));
}
