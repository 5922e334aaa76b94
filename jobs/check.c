#include "jobs/check.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
	PROGRESS_EVERY = 1 << 14, /* records */
	MOST_UNKNOWN_TYPES = 32,
	MOST_FINDINGS = 1000, /* further ones are only counted */
};

/* A quirk that may be in every record, and so is told once. */
struct tally {
	uint64_t count;
	struct notice first;
};

struct check {
	struct check_report *report;
	struct reader *reader;
	const struct event_list *events;
	struct tally excess, unaligned, unlisted_ids;
	struct unknown_type {
		uint32_t type;
		uint64_t count, offset;
	} unknown[MOST_UNKNOWN_TYPES];
	uint64_t listed_id; /* the latest that was found */
	bool is_out_of_memory;
};

static const char *keep_text(struct check *check, const char *text)
{
	const char *kept = text ? arena_text(&check->report->text, text, strlen(text)) : "";
	check->is_out_of_memory |= !kept;
	return kept ? kept : "";
}

/* The command ends as converting would: with the first fault. */
static void set_verdict(struct error *verdict, const struct notice *fault)
{
	error_set(verdict, fault->status, fault->has_offset ? fault->offset : NO_OFFSET, "%s",
		  fault->text);
	verdict->name = fault->name;
	if (fault->remedy)
		error_hint(verdict, "%s", fault->remedy);
	if (fault->file)
		error_in_file(verdict, fault->file);
}

static void add_finding(void *context, const struct notice *found)
{
	struct check *check = context;
	struct check_report *report = check->report;
	bool is_first_error = found->status && !report->error_count;
	if (is_first_error)
		set_verdict(&report->first_error, found);
	++*(found->status ? &report->error_count : &report->note_count);
	if (report->findings.count >= MOST_FINDINGS && !is_first_error)
		return;
	struct notice kept = *found;
	kept.text = keep_text(check, found->text);
	kept.file = keep_text(check, found->file);
	kept.remedy = NULL;
	check->is_out_of_memory |= !ARRAY_PUSH(&report->findings, kept);
}

static struct notice note_at(const struct check *check, uint64_t offset, const char *text)
{
	return (struct notice){
		.text = text,
		.file = reader_current_file(check->reader),
		.has_offset = offset != NO_OFFSET,
		.offset = offset,
	};
}

PRINTF_LIKE(3, 4)
static void add_note(struct check *check, uint64_t offset, const char *format, ...)
{
	char text[NOTICE_TEXT_SIZE];
	va_list args;
	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);
	struct notice note = note_at(check, offset, text);
	add_finding(check, &note);
}

static void tally(struct check *check, struct tally *tally, const struct raw_record *raw,
		  const char *quirk)
{
	if (tally->count++)
		return;
	tally->first = note_at(check, raw->offset, quirk);
	tally->first.file = keep_text(check, tally->first.file);
}

static void tell_tally(struct check *check, const struct tally *tally)
{
	if (!tally->count)
		return;
	struct notice note = tally->first;
	char text[NOTICE_TEXT_SIZE];
	if (tally->count > 1) {
		snprintf(text, sizeof text, "%s, here and %" PRIu64 " more times", note.text,
			 tally->count - 1);
		note.text = text;
	}
	add_finding(check, &note);
}

static void count_unknown(struct check *check, const struct raw_record *raw)
{
	struct unknown_type *row = check->unknown;
	while (row->count && row->type != raw->type &&
	       row < check->unknown + MOST_UNKNOWN_TYPES - 1)
		row++;
	if (!row->count++)
		*row = (struct unknown_type){ raw->type, 1, raw->offset };
}

static void check_id(struct check *check, const struct raw_record *raw, uint64_t id)
{
	if (event_list_find(check->events, id))
		check->listed_id = id;
	else if (check->events->by_id.count)
		tally(check, &check->unlisted_ids, raw,
		      "a record has an id that no event lists, and is taken for the first event's");
}

static void check_record(struct check *check, const struct record *record)
{
	const struct raw_record *raw = &record->raw;
	bool is_sample = raw->type == RECORD_SAMPLE;
	check->report->sample_count += is_sample;
	if (!is_sample && !record_type_name(raw->type)) {
		count_unknown(check, raw);
		return;
	}
	if (is_sample && record->sample.excess.size)
		tally(check, &check->excess, raw, "bytes follow a sample's last field");
	if (raw->size % 8 && raw->type < RECORD_FIRST_TOOL_TYPE)
		tally(check, &check->unaligned, raw, "a record's size is no multiple of 8");
	uint64_t id = is_sample ? record->sample.id : record->trailer.id;
	if (id && id != check->listed_id)
		check_id(check, raw, id);
}

static void check_shared_ids(struct check *check)
{
	for (size_t i = 0; i < check->events->all.count; i++) {
		const struct event *event = check->events->all.items[i];
		for (size_t j = 0; j < event->ids.count; j++) {
			const struct event *owner =
				event_list_find(check->events, event->ids.items[j]);
			if (owner == event || !owner)
				continue;
			add_note(check, NO_OFFSET,
				 "%s and %s both list the id %" PRIu64
				 ", which counts for the first",
				 owner->name, event->name, event->ids.items[j]);
			break;
		}
	}
}

static void tell_quirks(struct check *check)
{
	tell_tally(check, &check->excess);
	tell_tally(check, &check->unaligned);
	tell_tally(check, &check->unlisted_ids);
	check_shared_ids(check);
	for (size_t i = 0; i < MOST_UNKNOWN_TYPES && check->unknown[i].count; i++) {
		const struct unknown_type *row = &check->unknown[i];
		add_note(check, row->offset,
			 "skipped %" PRIu64 " record%s of the unknown type %u%s", row->count,
			 row->count == 1 ? "" : "s", row->type,
			 i == MOST_UNKNOWN_TYPES - 1 ? " or others" : "");
	}
	if (check->report->checksums == CHECKSUM_UNSEALED)
		add_note(check, NO_OFFSET,
			 "another tool has rewritten this recording, so its checksums no longer "
			 "apply");
}

static bool read_all(struct check *check, const struct notifier *notifier, struct error *err)
{
	const struct record *record = reader_decoded(check->reader);
	struct check_report *report = check->report;
	uint64_t progress_due = PROGRESS_EVERY;
	struct raw_record raw;
	enum reader_step step;
	while ((step = reader_next(check->reader, &raw, err)) == READER_RECORD) {
		check_record(check, record);
		uint64_t skimmed = reader_skim(check->reader);
		report->sample_count += skimmed;
		report->record_count += 1 + skimmed;
		if (report->record_count >= progress_due) {
			progress_due = report->record_count + PROGRESS_EVERY;
			uint64_t done, total;
			reader_position(check->reader, &done, &total);
			notify_progress(notifier, "checking", done, total);
		}
	}
	report->checksums = reader_checksums(check->reader);
	tell_quirks(check);
	return step == READER_END;
}

bool check_recording(struct reader_options options, struct check_report *report, struct error *err)
{
	struct check check = { .report = report };
	options.salvage = true;
	options.findings = &(struct notifier){ .notice = add_finding, .context = &check };
	check.reader = reader_open(&options, err);
	if (check.reader)
		check.events = &reader_recording(check.reader)->events;
	bool is_read = check.reader && read_all(&check, options.notifier, err);
	reader_free(check.reader);

	report->first_error.salvageable = is_read;
	if (!is_read && err->os_error == ENOMEM)
		return false;
	if (!is_read) {
		struct notice fault = notice_of_error(err);
		add_finding(&check, &fault);
	}
	return !check.is_out_of_memory || FAIL_MEMORY(err);
}
