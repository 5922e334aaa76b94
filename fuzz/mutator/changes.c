/* The kinds of change to a draft, and how often each is made. */
#include "fuzz/mutator/edit.h"

#include <zstd.h>

enum {
	LONGEST_RUN = 8, /* of records that are moved, copied or dropped together */
};

struct run {
	size_t first, count;
};

static struct run random_run(struct edit *edit, const struct draft *draft)
{
	size_t first = random_below(edit, draft->record_count);
	size_t count = one_in(edit, 2) ? 1 : 1 + random_below(edit, LONGEST_RUN);
	return (struct run){ first, MIN(count, draft->record_count - first) };
}

static void insert_at(struct draft *draft, size_t at, const struct draft_record *records,
		      size_t count)
{
	count = MIN(count, DRAFT_MOST_RECORDS - draft->record_count);
	memmove(draft->records + at + count, draft->records + at,
		(draft->record_count - at) * sizeof *records);
	memcpy(draft->records + at, records, count * sizeof *records);
	draft->record_count += count;
}

static void insert_anywhere(struct edit *edit, const struct draft_record *records, size_t count)
{
	insert_at(&edit->draft, random_below(edit, edit->draft.record_count + 1), records, count);
}

static void remove_run(struct draft *draft, struct run run)
{
	draft->record_count -= run.count;
	memmove(draft->records + run.first, draft->records + run.first + run.count,
		(draft->record_count - run.first) * sizeof *draft->records);
}

static struct draft_event *random_event(struct edit *edit)
{
	return &edit->draft.events[random_below(edit, edit->draft.event_count)];
}

static const struct draft *donor(struct edit *edit)
{
	if (!edit->is_donor_read)
		draft_read(&edit->donor, edit->donor_input);
	edit->is_donor_read = true;
	return &edit->donor;
}

/* This reaches every field of every type. The header stays, so the next record is still found. */
static void change_body(struct edit *edit, struct draft_record *record)
{
	draft_write_record(&edit->draft, record, &edit->scratch);
	struct bytes stored = random_bytes(edit, edit_take_scratch(edit), RECORD_HEADER_SIZE);
	if (stored.size)
		*record = (struct draft_record){ .stored = stored };
}

static void change_record(struct edit *edit)
{
	struct run run = random_run(edit, &edit->draft);
	struct draft_record *record = &edit->draft.records[run.first];
	if (!run.count)
		return;
	if (one_in(edit, 16))
		record->event++;
	else if (one_in(edit, 12) || !edit_field(edit, &record->fields))
		change_body(edit, record);
}

static void add_record(struct edit *edit)
{
	static const uint32_t all_types[] = {
#define X(number, NAME, stem) number,
		RECORD_TYPES(X)
#undef X
	};
	static const uint32_t usual_types[] = {
		RECORD_SAMPLE,	RECORD_SAMPLE,	       RECORD_MMAP,
		RECORD_MMAP2,	RECORD_COMM,	       RECORD_FORK,
		RECORD_EXIT,	RECORD_FINISHED_ROUND, RECORD_CALLCHAIN_DEFERRED,
		RECORD_KSYMBOL,
	};
	struct draft_record record;
	memset(&record, 0, sizeof record);
	record.event = random_below(edit, DRAFT_MOST_EVENTS);
	record.fields.raw.type =
		one_in(edit, 4) ? RANDOM_ITEM(edit, all_types) : RANDOM_ITEM(edit, usual_types);
	edit_all_fields(edit, &record.fields);
	if (record.fields.raw.type == RECORD_ATTR)
		record.fields.attr =
			(struct rec_attr){ random_event(edit)->attr,
					   random_words(edit, (struct words){ 0 }, 1, random_id) };
	insert_anywhere(edit, &record, 1);
}

static void drop_records(struct edit *edit)
{
	remove_run(&edit->draft, random_run(edit, &edit->draft));
}

static void move_or_copy_records(struct edit *edit)
{
	struct draft_record records[LONGEST_RUN];
	struct run run = random_run(edit, &edit->draft);
	memcpy(records, edit->draft.records + run.first, run.count * sizeof *records);
	if (!one_in(edit, 3))
		remove_run(&edit->draft, run);
	insert_anywhere(edit, records, run.count);
}

static void borrow_records(struct edit *edit)
{
	const struct draft *other = donor(edit);
	struct run run = random_run(edit, other);
	if (other->big_endian == edit->draft.big_endian)
		insert_anywhere(edit, other->records + run.first, run.count);
}

/* As a zstd frame of one stored block, whose records later changes of bytes can still reach. */
static void compress_records(struct edit *edit)
{
	struct run run = random_run(edit, &edit->draft);
	for (size_t i = 0; i < run.count; i++)
		draft_write_record(&edit->draft, &edit->draft.records[run.first + i],
				   &edit->scratch);
	struct bytes block = edit_take_scratch(edit);

	uint8_t head[] = { [5] = 7 << 3 /* a window of 128 KiB */, [8] = 0 };
	store_uint(head, ZSTD_MAGICNUMBER, 4, false);
	store_uint(head + 6, block.size << 3 | 1 /* the last block */, 3, false);
	buffer_append(&edit->scratch, head, sizeof head);
	buffer_append(&edit->scratch, block.data, block.size);
	struct draft_record wrapper = {
		.fields = { .raw.type = one_in(edit, 2) ? RECORD_COMPRESSED : RECORD_COMPRESSED2,
			    .compressed = { edit_take_scratch(edit) } },
	};
	remove_run(&edit->draft, run);
	insert_at(&edit->draft, run.first, &wrapper, 1);
}

static void change_attr(struct edit *edit)
{
	edit_attr(edit, &random_event(edit)->attr);
}

static void change_events(struct edit *edit)
{
	struct draft *draft = &edit->draft;
	struct draft_event *event = random_event(edit);
	if (draft->event_count > 1 && one_in(edit, 2)) {
		*event = draft->events[--draft->event_count];
		return;
	}
	if (draft->event_count < DRAFT_MOST_EVENTS && !one_in(edit, 4)) {
		struct attr attr = one_in(edit, 4) ? donor(edit)->events[0].attr : event->attr;
		/* Samples of several events must say whose they are. */
		for (size_t i = 0; i < draft->event_count; i++)
			draft->events[i].attr.sample_type |= SAMPLE_IDENTIFIER;
		attr.sample_type |= SAMPLE_IDENTIFIER;
		event = &draft->events[draft->event_count++];
		*event = (struct draft_event){ attr };
	}
	event->ids = random_words(edit, event->ids, 1, random_number);
}

static void set_architecture(struct edit *edit)
{
	static const char names[][8] = { "x86_64", "i686", "aarch64", "s390x", "ppc64" };
	buffer_append_uint(&edit->scratch, sizeof *names, 4);
	buffer_append(&edit->scratch, RANDOM_ITEM(edit, names), sizeof *names);
	draft_set_feature(&edit->draft,
			  (struct draft_feature){ FEATURE_ARCH, edit_take_scratch(edit) });
}

static void change_features(struct edit *edit)
{
	struct draft *draft = &edit->draft;
	size_t at = random_below(edit, draft->feature_count);
	struct draft_feature *feature = &draft->features[at];
	if (one_in(edit, 6)) {
		set_architecture(edit);
	} else if (!draft->feature_count || one_in(edit, 4)) {
		const struct draft *other = donor(edit);
		if (other->feature_count && other->big_endian == draft->big_endian)
			draft_set_feature(
				draft, other->features[random_below(edit, other->feature_count)]);
	} else if (one_in(edit, 3)) {
		memmove(feature, feature + 1, (--draft->feature_count - at) * sizeof *feature);
	} else {
		feature->section = random_bytes(edit, feature->section, 0);
	}
}

static void change_layout(struct edit *edit)
{
	struct draft *draft = &edit->draft;
	if (one_in(edit, 2)) {
		draft->is_pipe = !draft->is_pipe;
	} else if (!one_in(edit, 3)) {
		draft->is_sealed = !draft->is_sealed;
	} else {
		edit->scratch.big_endian = draft->big_endian = !draft->big_endian;
		draft->feature_count = 0; /* they are bytes in the old order */
	}
}

void edit_draft(struct edit *edit)
{
	static const struct {
		unsigned share;
		void (*make)(struct edit *edit);
	} changes[] = {
		{ 36, change_record },	 { 14, add_record },   { 12, move_or_copy_records },
		{ 10, drop_records },	 { 10, change_attr },  { 5, borrow_records },
		{ 6, change_features },	 { 3, change_events }, { 3, change_layout },
		{ 1, compress_records },
	};
	size_t total = 0, chosen = 0;
	for (size_t i = 0; i < COUNT_OF(changes); i++)
		total += changes[i].share;
	for (size_t left = random_below(edit, total); left >= changes[chosen].share; chosen++)
		left -= changes[chosen].share;
	changes[chosen].make(edit);
}
