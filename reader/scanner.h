/*
 * scanner: splits the data of one file into records, opens those that hold others, and applies
 * those that describe the recording. When salvaging, it lets only valid records through.
 */
#pragma once

#include "reader/checksum_walk.h"
#include "reader/unpacker.h"

struct scanner {
	/* The owner sets these, and zeroes the rest. */
	struct recording *recording;
	struct damage *damage;
	void (*before_change)(void *context); /* or NULL */
	void *change_context;
	bool salvage, drops_suspects;
	struct checksum_walk checksums;

	struct window *file;
	struct window *current; /* `file`, or the unpacker's while it has records */
	struct data_span span;
	struct record decoded;
	uint64_t last_time;

	struct unpacker unpacker;
	uint64_t chunk_offset; /* of the latest compressed record */
	bool is_drained;
	uint64_t lost_chunks, first_lost_chunk;

	struct buffer joined; /* the pieces of one of simpleperf's large records */
	uint64_t joined_offset;
	bool is_joined;

	uint8_t bare_auxtrace[64];
};

void scanner_free(struct scanner *scanner);

/* `file` is borrowed, and stands at the first record. */
void scanner_start(struct scanner *scanner, struct window *file, struct data_span span);

/* The next record's offset in the file. A compressed record has its wrapper's. */
static inline uint64_t scanner_offset(const struct scanner *s)
{
	return s->current == s->file ? window_offset(s->file) : s->chunk_offset;
}

/*
 * The short path of nearly every record: a sample in the host's byte order, whole in the window,
 * for a strict reader. False changes nothing, and leaves the record to scanner_next().
 */
static inline bool scanner_take_sample(struct scanner *s, struct raw_record *raw)
{
	struct window *window = s->current;
	const struct event_list *events = &s->recording->events;
	uint64_t offset = scanner_offset(s);
	if (window_left(window) < RECORD_HEADER_SIZE || offset >= s->checksums.walked_to ||
	    s->salvage || s->is_joined || events->big_endian != HOST_BIG_ENDIAN)
		return false;
	const uint8_t *data = window->data + window->start;
	uint32_t size = load_u16(data + 6, HOST_BIG_ENDIAN);
	if (load_u32(data, HOST_BIG_ENDIAN) != RECORD_SAMPLE || size < RECORD_HEADER_SIZE ||
	    size > window_left(window))
		return false;
	const struct event *event = record_usual_event(events, data, size, HOST_BIG_ENDIAN);
	if (!event)
		return false;
	window->start += size;
	*raw = (struct raw_record){
		data,	       size,
		RECORD_SAMPLE, load_u16(data + 4, HOST_BIG_ENDIAN),
		event,	       record_sample_time(event, data, size, HOST_BIG_ENDIAN),
		offset
	};
	return true;
}

enum reader_step scanner_next(struct scanner *scanner, struct raw_record *raw, struct error *err);

/* See reader_skim(). */
uint64_t scanner_skim(struct scanner *scanner);
