#include "jobs/record/flight.h"

#include "base/scoped.h"

struct repetition {
	size_t start, end;
	uint32_t said_in;
};

static void stretch_free(struct stretch *stretch)
{
	buffer_free(&stretch->names);
	buffer_free(&stretch->records);
	free(stretch->repetitions.items);
}

void stretches_free(struct stretches *stretches)
{
	for (size_t i = 0; i < stretches->count; i++)
		stretch_free(&stretches->items[i]);
	free(stretches->items);
	*stretches = (struct stretches){ 0 };
}

void stretches_drop_oldest(struct stretches *stretches)
{
	stretch_free(stretches->items);
	memmove(stretches->items, stretches->items + 1,
		--stretches->count * sizeof *stretches->items);
}

bool stretch_repeat(struct stretch *stretch, struct bytes records, uint32_t said_in)
{
	size_t start = stretch->records.size;
	buffer_append(&stretch->records, records.data, records.size);
	return !stretch->records.failed &&
	       ARRAY_PUSH(&stretch->repetitions,
			  (struct repetition){ start, stretch->records.size, said_in });
}

struct cut_off {
	struct out_file *file;
	uint64_t from;
	bool is_reached; /* by a record's time */
	bool has_marked_start;
	struct buffer encoded;
};

static bool write_changed(struct cut_off *cut, const struct record *record, struct error *err)
{
	cut->encoded.size = 0;
	return record_encode(record, &cut->encoded, err) &&
	       out_file_add(cut->file, (struct bytes){ cut->encoded.data, cut->encoded.size }, err);
}

/* A span's time is that of its end. The one that marks the start moves to the new start. */
static bool write_span(struct cut_off *cut, const struct raw_record *raw, struct error *err)
{
	struct record span;
	if (!record_decode(raw, HOST_BIG_ENDIAN, &span, err))
		return false;
	bool is_mark = !span.sample.period;
	if (is_mark ? cut->has_marked_start : raw->time <= cut->from)
		return true;
	cut->has_marked_start |= is_mark;
	span.raw.time = span.sample.time = MAX(raw->time, cut->from);
	span.sample.period = MIN(span.sample.period, span.raw.time - cut->from);
	return write_changed(cut, &span, err);
}

static bool write_record(struct cut_off *cut, const struct raw_record *raw, struct error *err)
{
	bool is_early = raw->time && raw->time < cut->from;
	cut->is_reached |= raw->time >= cut->from;
	/* An earlier end of a round would promise that nothing before the moved mark follows. */
	if (raw->type == RECORD_FINISHED_ROUND)
		return !cut->is_reached || write_behind_end_round(cut->file->output, err);
	if (raw->type == RECORD_SAMPLE && raw->event->role >= ROLE_WAITS)
		return write_span(cut, raw, err);
	/* Lost side-band may be what would have named a later sample. */
	bool is_of_its_moment = raw->type == RECORD_SAMPLE || record_is_switch(raw->type) ||
				raw->type == RECORD_THROTTLE || raw->type == RECORD_UNTHROTTLE ||
				raw->type == RECORD_LOST_SAMPLES ||
				(raw->type == RECORD_LOST && !(raw->misc & MISC_LOST_SIDE_BAND));
	return (is_early && is_of_its_moment) ||
	       out_file_add(cut->file, (struct bytes){ raw->data, raw->size }, err);
}

static bool write_stretch(struct cut_off *cut, const struct stretch *stretch, uint32_t first_number,
			  struct error *err)
{
	for (size_t at = 0, next = 0; at < stretch->records.size;) {
		if (next < stretch->repetitions.count &&
		    stretch->repetitions.items[next].start == at) {
			const struct repetition *repetition = &stretch->repetitions.items[next++];
			at = repetition->said_in >= first_number ? repetition->end : at;
			continue;
		}
		struct raw_record raw;
		if (!record_take_own(&cut->file->recording.events, stretch->records.data, &at, &raw,
				     err) ||
		    !write_record(cut, &raw, err) ||
		    (write_behind_is_full(cut->file->output) &&
		     !write_behind_wait(cut->file->output, (struct wait_watch){ 0 }, err)))
			return false;
	}
	return true;
}

bool stretches_write(const struct stretches *stretches, uint64_t from, struct out_file *file,
		     struct error *err)
{
	struct cut_off cut = { file, from, .encoded.big_endian = HOST_BIG_ENDIAN };
	bool ok = true;
	for (size_t i = 0; ok && i < stretches->count; i++)
		ok = write_stretch(&cut, &stretches->items[i], stretches->items[0].number, err);
	buffer_free(&cut.encoded);
	return ok;
}

bool stretches_join_names(const struct stretches *stretches, struct buffer *names,
			  struct error *err)
{
	struct names_encoder joined = { 0 };
	for (const struct stretch *one = stretches->items;
	     one < stretches->items + stretches->count; one++)
		names_encoder_add_log(&joined, (struct bytes){ one->names.data, one->names.size });
	bool ok = !joined.log.failed || FAIL_MEMORY(err);
	if (ok && joined.log.size > LIMIT_STORED_NAMES_BYTES)
		ok = FAIL(err, STATUS_UNSUPPORTED, "the names are larger than the limit of %d MB",
			  LIMIT_STORED_NAMES_BYTES >> 20);
	if (ok) {
		*names = joined.log;
		joined.log = (struct buffer){ 0 };
	}
	names_encoder_free(&joined);
	return ok;
}
