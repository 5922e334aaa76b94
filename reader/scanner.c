#include "reader/scanner.h"

#include "reader/limits.h"
#include "reader/record_bounds.h"
#include "reader/resync.h"
#include "reader/skim.h"

#include <inttypes.h>

/* The values of reader_step, and AGAIN for no record yet. */
enum outcome {
	GIVEN = READER_RECORD,
	ENDED = READER_END,
	FAILED = READER_FAILED,
	AGAIN,
};

void scanner_free(struct scanner *s)
{
	verifier_free(s->checksums.verifier);
	unpacker_free(&s->unpacker);
	buffer_free(&s->joined);
}

void scanner_start(struct scanner *s, struct window *file, struct data_span span)
{
	s->current = s->file = file;
	s->span = span;
	s->last_time = 0;
	unpacker_restart(&s->unpacker);
}

static bool is_big_endian(const struct scanner *s)
{
	return s->recording->big_endian;
}

static void feed(struct scanner *s, struct bytes chunk, uint64_t offset)
{
	if (unpacker_feed(&s->unpacker, chunk)) {
		s->current = &s->unpacker.window;
		s->chunk_offset = offset;
		s->is_drained = false;
	} else if (!s->lost_chunks++) {
		s->first_lost_chunk = offset;
	}
}

static bool join(struct scanner *s, const struct raw_record *raw, struct error *err)
{
	struct buffer *joined = &s->joined;
	if (raw->type == RECORD_SIMPLEPERF_SPLIT_END) {
		uint64_t size;
		struct bytes bytes = { joined->data, joined->size };
		s->is_joined = bounds_measure(bytes, is_big_endian(s), &size) == BOUNDS_WHOLE &&
			       size == joined->size;
		if (s->is_joined)
			return true;
		joined->size = 0;
		return FAIL_AT(err, STATUS_MALFORMED, raw->offset,
			       "the pieces of a split record don't add up to one");
	}
	if (!joined->size)
		s->joined_offset = raw->offset;
	if (joined->size + raw->size > LIMIT_RECORD_BYTES)
		return FAIL_AT(err, STATUS_UNSUPPORTED, s->joined_offset,
			       "a split record is past the limit of %u MiB",
			       LIMIT_RECORD_BYTES >> 20);
	buffer_append(joined, raw->data + RECORD_HEADER_SIZE, raw->size - RECORD_HEADER_SIZE);
	return !joined->failed || FAIL_MEMORY(err);
}

static bool examine(struct scanner *s, struct raw_record *raw, struct error *err)
{
	if (!record_locate(&s->recording->events, raw, err))
		return false;
	bool is_needed =
		s->salvage || record_is_compressed(raw->type) || recording_is_changed_by(raw->type);
	return !is_needed || record_decode(raw, is_big_endian(s), &s->decoded, err);
}

static bool act_on(struct scanner *s, const struct raw_record *raw, struct error *err)
{
	bool is_joined = raw->data == s->joined.data;
	if ((record_is_compressed(raw->type) && (is_joined || s->current != s->file)) ||
	    (record_is_piece(raw->type) && is_joined))
		return FAIL_AT(err, STATUS_MALFORMED, raw->offset, "a %s record is inside another",
			       record_type_name(raw->type));
	if (record_is_piece(raw->type))
		return join(s, raw, err);
	if (record_is_compressed(raw->type))
		feed(s, s->decoded.compressed.data, raw->offset);
	if (!recording_is_changed_by(raw->type) ||
	    is_checksum_record((struct bytes){ raw->data, raw->size }))
		return true;
	if (s->before_change)
		s->before_change(s->change_context);
	return recording_apply(s->recording, &s->decoded, err);
}

static enum outcome next_joined(struct scanner *s, struct raw_record *raw, struct error *err)
{
	*raw = (struct raw_record){ .data = s->joined.data,
				    .size = (uint32_t)s->joined.size,
				    .offset = s->joined_offset };
	s->joined.size = 0;
	s->is_joined = false;
	if (examine(s, raw, err) && act_on(s, raw, err))
		return GIVEN;
	return damage_tolerate(s->damage, err) ? AGAIN : FAILED;
}

/* After a fault, zstd's output can't be trusted even where it looks right. */
static enum outcome drop_compressed(struct scanner *s, struct error *err)
{
	if (err->status != STATUS_SYSTEM)
		err->offset = s->chunk_offset;
	if (!damage_is_tolerable(s->damage, err))
		return FAILED;
	damage_add(s->damage, err, "the rest of this compressed record is dropped");
	unpacker_break(&s->unpacker);
	s->current = s->file;
	return AGAIN;
}

static bool fail_too_large(uint64_t size, uint64_t offset, struct error *err)
{
	return FAIL_AT(err, STATUS_UNSUPPORTED, offset,
		       "a record of %" PRIu64 " bytes is past the limit of %u MiB", size,
		       LIMIT_RECORD_BYTES >> 20);
}

static enum outcome next_inner(struct scanner *s, struct raw_record *raw, struct error *err)
{
	struct window *window = s->current;
	struct bytes bytes = window_bytes(window);
	uint64_t size;
	enum bounds bounds = bounds_measure(bytes, is_big_endian(s), &size);
	if (bounds == BOUNDS_BAD) {
		bounds_explain(bytes, is_big_endian(s), s->chunk_offset, err);
	} else if (size > LIMIT_RECORD_BYTES) {
		fail_too_large(size, s->chunk_offset, err);
	} else if (bounds == BOUNDS_WHOLE) {
		*raw = (struct raw_record){ bytes.data, (uint32_t)size, .offset = s->chunk_offset };
		window->start += size;
		if (examine(s, raw, err) && act_on(s, raw, err))
			return GIVEN;
	} else if (s->is_drained) {
		s->current = s->file;
		return AGAIN;
	} else if (unpacker_advance(&s->unpacker, &s->is_drained, err)) {
		return AGAIN;
	}
	return drop_compressed(s, err);
}

/* `size` is that of the one bad record, or 0 if its end is unknown. */
static enum outcome skip_damage(struct scanner *s, size_t size, struct error *err)
{
	if (!damage_is_tolerable(s->damage, err))
		return FAILED;
	struct window *window = s->file;
	uint64_t start = window_offset(window);
	bool may_be_chunk = !size || record_is_compressed(
					     load_u32(window_bytes(window).data, is_big_endian(s)));
	if (size)
		window->start += size;
	else
		resync_skip(window, s->recording);
	if (may_be_chunk)
		unpacker_break(&s->unpacker);
	damage_add(s->damage, err,
		   "skipped %" PRIu64 " bytes, from byte %" PRIu64 " up to %" PRIu64,
		   window_offset(window) - start, start, window_offset(window));
	return AGAIN;
}

static struct bytes bytes_after(const struct window *window, size_t size)
{
	struct bytes bytes = window_bytes(window);
	return (struct bytes){ bytes.data + size, bytes.size - size };
}

static enum outcome take_whole(struct scanner *s, size_t size, struct raw_record *raw,
			       struct error *err)
{
	struct window *window = s->file;
	bool is_followed_well = true;
	if (s->salvage && window_fill(window, size + RECORD_HEADER_SIZE)) {
		uint64_t ignored;
		is_followed_well = bounds_measure(bytes_after(window, size), is_big_endian(s),
						  &ignored) != BOUNDS_BAD;
	}
	*raw = (struct raw_record){ window_bytes(window).data, (uint32_t)size,
				    .offset = window_offset(window) };
	if (!examine(s, raw, err))
		return skip_damage(s, is_followed_well ? size : 0, err);
	if (!is_followed_well && s->drops_suspects &&
	    resync_suspects(&s->decoded, s->last_time, bytes_after(window, size),
			    is_big_endian(s))) {
		bounds_explain(bytes_after(window, size), is_big_endian(s), raw->offset + size,
			       err);
		return skip_damage(s, 0, err);
	}
	if (!checksum_walk_see(&s->checksums, raw, err) || !act_on(s, raw, err))
		return skip_damage(s, size, err);
	window->start += size;
	return GIVEN;
}

static enum outcome report_truncation(struct scanner *s, uint64_t offset, const char *where,
				      struct error *err)
{
	bool was_reported = s->span.is_truncated;
	s->span.is_truncated = true;
	if (!window_ended_well(s->file, err))
		s->file->failure.status = STATUS_OK;
	else if (was_reported)
		return AGAIN;
	else
		error_set(err, s->span.end == UNKNOWN_SIZE ? STATUS_TRUNCATED : STATUS_MALFORMED,
			  offset, "the data is cut short %s", where);
	return damage_tolerate(s->damage, err) ? AGAIN : FAILED;
}

/* The blocks that are whole in a truncated chunk still hold records. */
static void feed_truncated_chunk(struct scanner *s, struct bytes rest, uint64_t offset)
{
	uint32_t type = rest.size > RECORD_HEADER_SIZE ? load_u32(rest.data, is_big_endian(s)) : 0;
	if (!record_is_compressed(type))
		return;
	struct cursor c = cursor_over(rest.data + RECORD_HEADER_SIZE,
				      rest.size - RECORD_HEADER_SIZE, is_big_endian(s));
	uint64_t size = type == RECORD_COMPRESSED2 ? cursor_u64(&c, "size") : UNKNOWN_SIZE;
	feed(s, cursor_bytes(&c, MIN(size, cursor_left(&c)), "data"), offset);
}

/* The kernel pads its records, so a size that is no multiple of 8 means damage, not truncation. */
static bool could_be_truncated(const struct scanner *s, struct bytes rest, uint64_t size)
{
	return rest.size < RECORD_HEADER_SIZE || size % 8 == 0 ||
	       load_u32(rest.data, is_big_endian(s)) >= RECORD_FIRST_TOOL_TYPE;
}

static enum outcome end_inside_record(struct scanner *s, uint64_t size, struct error *err)
{
	struct window *window = s->file;
	struct bytes rest = window_bytes(window);
	uint64_t offset = window_offset(window);
	if (bounds_is_text(rest)) {
		bounds_explain(rest, is_big_endian(s), offset, err);
		return skip_damage(s, 0, err);
	}
	if (s->span.end != UNKNOWN_SIZE && !window->failure.status) {
		error_set(err, STATUS_MALFORMED, offset,
			  "a record of %" PRIu64 " bytes runs past the end of the data section",
			  size);
		return skip_damage(s, 0, err);
	}
	if (report_truncation(s, offset, "inside a record", err) == FAILED)
		return FAILED;
	if (could_be_truncated(s, rest, size)) {
		window->start = window->end;
		feed_truncated_chunk(s, rest, offset);
	} else {
		resync_skip(window, s->recording);
	}
	return AGAIN;
}

/* Nothing decodes an AUX trace, so one that is too large to hold is skipped. */
static enum outcome take_oversized(struct scanner *s, uint64_t size, struct raw_record *raw,
				   struct error *err)
{
	struct window *window = s->file;
	const uint8_t *header = window_bytes(window).data;
	uint32_t stated = record_stated_size(header, is_big_endian(s));
	uint64_t offset = window_offset(window);
	if (size > s->span.end - offset)
		return end_inside_record(s, size, err);
	if (load_u32(header, is_big_endian(s)) != RECORD_AUXTRACE ||
	    stated > sizeof s->bare_auxtrace) {
		fail_too_large(size, offset, err);
		return FAILED;
	}
	memcpy(s->bare_auxtrace, header, stated);
	*raw = (struct raw_record){ s->bare_auxtrace, stated, .offset = offset };
	if (!examine(s, raw, err))
		return skip_damage(s, 0, err);
	return window_skip(window, size) ? GIVEN
					 : report_truncation(s, offset, "inside an AUX trace", err);
}

static enum outcome finish(struct scanner *s, struct error *err)
{
	if (s->file->failure.status)
		return report_truncation(s, window_offset(s->file), "", err);
	if (s->joined.size) {
		s->joined.size = 0;
		return report_truncation(s, s->joined_offset, "inside a split record", err);
	}
	bool is_partial = window_left(&s->unpacker.window);
	if (is_partial || unpacker_is_inside_block(&s->unpacker)) {
		unpacker_restart(&s->unpacker);
		if (is_partial || s->span.end == UNKNOWN_SIZE)
			return report_truncation(s, s->chunk_offset,
						 "inside its compressed records", err);
		notify(s->damage->options->notifier, NOTICE_WARNING,
		       "%s: its writer left out the end of the last compressed block, whose "
		       "records are lost",
		       s->damage->file);
	}
	if (s->lost_chunks) {
		error_set(err, STATUS_MALFORMED, s->first_lost_chunk,
			  "%" PRIu64 " compressed records build on damaged data, and are dropped",
			  s->lost_chunks);
		s->lost_chunks = 0;
		return damage_tolerate(s->damage, err) ? AGAIN : FAILED;
	}
	return ENDED;
}

static enum outcome next_outer(struct scanner *s, struct raw_record *raw, struct error *err)
{
	struct window *window = s->file;
	if (window_offset(window) >= s->checksums.walked_to) {
		bool dropped;
		if (!checksum_walk_advance(&s->checksums, window, s->span, s->damage, &dropped,
					   err))
			return FAILED;
		if (dropped) {
			unpacker_break(&s->unpacker);
			return AGAIN;
		}
	}
	uint64_t size;
	enum bounds bounds = bounds_measure(window_bytes(window), is_big_endian(s), &size);
	if (bounds == BOUNDS_BAD) {
		enum {
			QUOTED = 80
		};
		window_fill(window, QUOTED);
		bounds_explain(window_bytes(window), is_big_endian(s), window_offset(window), err);
		return skip_damage(s, 0, err);
	}
	if (size > LIMIT_RECORD_BYTES)
		return take_oversized(s, size, raw, err);
	if (bounds == BOUNDS_WHOLE)
		return take_whole(s, size, raw, err);
	if (window_fill(window, size))
		return AGAIN;
	return window_left(window) ? end_inside_record(s, size, err) : finish(s, err);
}

static __attribute__((noinline)) enum reader_step
next_in_general(struct scanner *s, struct raw_record *raw, struct error *err)
{
	enum outcome outcome;
	do
		outcome = s->is_joined		  ? next_joined(s, raw, err)
			  : s->current == s->file ? next_outer(s, raw, err)
						  : next_inner(s, raw, err);
	while (outcome == AGAIN);
	return (enum reader_step)outcome;
}

/* The kernel's records take this path, unless anything about them is unusual. */
enum reader_step scanner_next(struct scanner *s, struct raw_record *raw, struct error *err)
{
	struct window *window = s->current;
	bool big_endian = is_big_endian(s);
	size_t size = bounds_plain_size(window_bytes(window), big_endian);
	raw->offset = scanner_offset(s);
	if (UNLIKELY(!size || s->is_joined || raw->offset >= s->checksums.walked_to))
		return next_in_general(s, raw, err);

	raw->data = window->data + window->start;
	raw->size = (uint32_t)size;
	if (UNLIKELY(!record_locate(&s->recording->events, raw, err)))
		return next_in_general(s, raw, err);
	if (s->salvage) {
		if ((s->drops_suspects &&
		     !bounds_plain_size(bytes_after(window, size), big_endian)) ||
		    !record_decode(raw, big_endian, &s->decoded, err))
			return next_in_general(s, raw, err);
		s->last_time = raw->time;
	}
	window->start += size;
	return READER_RECORD;
}

uint64_t scanner_skim(struct scanner *s)
{
	uint64_t end = s->current == s->file ? s->checksums.walked_to : UNKNOWN_SIZE;
	return s->is_joined ? 0 : skim_samples(s->current, end, &s->recording->events);
}
