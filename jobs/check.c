#include "jobs/check.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	PROGRESS_EVERY = 1 << 14, /* records */
	MOST_UNKNOWN_TYPES = 32,
};

/* A quirk that may be in every record, and so is told once. */
struct tally {
	uint64_t count;
	struct error first;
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
};

void check_report_free(struct check_report *report)
{
	free(report->findings.items);
	arena_free(&report->text);
}

static void add_finding(void *context, const struct error *found)
{
	struct check_report *report = context;
	if (!found->status) {
		report->note_count++;
	} else if (!report->error_count++) {
		report->first_error = *found;
	}
	if (report->findings.count >= CHECK_MOST_FINDINGS &&
	    !(found->status && report->error_count == 1))
		return;
	struct finding finding = {
		found->status,
		found->offset,
		arena_text(&report->text, found->file, strlen(found->file)),
		arena_text(&report->text, found->message, strlen(found->message)),
	};
	if (!finding.file || !finding.message || !ARRAY_PUSH(&report->findings, finding))
		report->is_out_of_memory = true;
}

static void tally(struct check *check, struct tally *tally, const struct raw_record *raw,
		  const char *quirk)
{
	if (tally->count++)
		return;
	error_set(&tally->first, STATUS_OK, raw->offset, "%s", quirk);
	reader_blame(check->reader, &tally->first);
}

static void tell_tally(struct check *check, struct tally *tally)
{
	if (!tally->count)
		return;
	size_t length = strlen(tally->first.message);
	if (tally->count > 1)
		snprintf(tally->first.message + length, sizeof tally->first.message - length,
			 ", here and %" PRIu64 " more times", tally->count - 1);
	add_finding(check->report, &tally->first);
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

static void add_note(struct check *check, struct error *note)
{
	reader_blame(check->reader, note);
	add_finding(check->report, note);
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
			struct error note;
			error_set(&note, STATUS_OK, NO_OFFSET,
				  "%s and %s both list the id %" PRIu64
				  ", which counts for the first",
				  owner->name, event->name, event->ids.items[j]);
			add_note(check, &note);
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
	struct error note;
	for (size_t i = 0; i < MOST_UNKNOWN_TYPES && check->unknown[i].count; i++) {
		const struct unknown_type *row = &check->unknown[i];
		error_set(&note, STATUS_OK, row->offset,
			  "skipped %" PRIu64 " record%s of the unknown type %u%s", row->count,
			  row->count == 1 ? "" : "s", row->type,
			  i == MOST_UNKNOWN_TYPES - 1 ? " or others" : "");
		add_note(check, &note);
	}
	if (check->report->checksums == CHECKSUM_UNSEALED) {
		error_set(&note, STATUS_OK, NO_OFFSET,
			  "another tool has rewritten this recording, so its checksums no longer "
			  "apply");
		add_note(check, &note);
	}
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
	struct reader_observer observer = { add_finding, report };
	options.salvage = true;
	options.observer = &observer;
	struct check check = { .report = report, .reader = reader_open(&options, err) };
	if (check.reader)
		check.events = &reader_recording(check.reader)->events;
	bool is_read = check.reader && read_all(&check, options.notifier, err);
	reader_free(check.reader);

	report->first_error.salvageable = is_read;
	if (!is_read && err->os_error == ENOMEM)
		return false;
	if (!is_read)
		add_finding(report, err);
	return !report->is_out_of_memory || FAIL_MEMORY(err);
}
