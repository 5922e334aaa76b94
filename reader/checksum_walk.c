#include "reader/checksum_walk.h"

#include "reader/limits.h"
#include "reader/record_bounds.h"

#include <inttypes.h>

static bool is_sealed(const struct rounds *rounds)
{
	return verifier_state(rounds->verifier) == CHECKSUM_SEALED;
}

void rounds_start(struct rounds *rounds, const struct recording *recording)
{
	rounds->big_endian = recording->big_endian;
	rounds->is_watching = recording->layout == LAYOUT_PIPE;
	rounds->checked = rounds->is_watching || is_sealed(rounds) ? 0 : UNKNOWN_SIZE;
}

static bool is_mark(const struct rounds *rounds, const uint8_t *header)
{
	return load_u32(header, rounds->big_endian) == RECORD_EVENT_TYPE &&
	       load_u16(header + 6, rounds->big_endian) == ROUND_MARK_SIZE;
}

/* How far a walk has come, in bytes from the window's start, and what stopped it. */
struct reach {
	size_t size;
	enum {
		AT_RECORD, /* only for now */
		AT_MARK,
		AT_END,
	} stop;
	bool shows_damage; /* in a place that the scanner will find too */
};

/* Records can't be followed through a damaged round, but its mark can be searched for. */
static struct reach search_for_mark(const struct rounds *rounds, struct window *window)
{
	size_t at = 0; /* a damaged size may have led the walk past the mark */
	for (; at < LIMIT_HELD_ROUND_BYTES; at++) {
		if (at + ROUND_MARK_SIZE > window_left(window) &&
		    !window_fill(window, at + ROUND_MARK_SIZE))
			return (struct reach){ window_left(window), AT_END };
		struct bytes candidate = { window_bytes(window).data + at, ROUND_MARK_SIZE };
		if (is_mark(rounds, candidate.data) && is_checksum_record(candidate))
			return (struct reach){ at, AT_MARK };
	}
	return (struct reach){ at, AT_RECORD };
}

static struct reach walk(const struct rounds *rounds, struct window *window)
{
	size_t at = 0;
	bool is_plain = true; /* zstd decodes a damaged chunk to anything */
	while (at < LIMIT_HELD_ROUND_BYTES) {
		struct bytes rest = { window->data + window->start + at, window_left(window) - at };
		uint64_t size = frame_plain_size(rest, rounds->big_endian);
		if (LIKELY(size)) {
			at += size;
			continue;
		}
		enum frame frame = frame_measure(rest, rounds->big_endian, &size);
		if (frame == FRAME_WHOLE && is_mark(rounds, rest.data))
			return (struct reach){ at, AT_MARK };
		if (frame == FRAME_WHOLE) {
			is_plain &= !record_is_compressed(load_u32(rest.data, rounds->big_endian));
			at += size;
		} else if (at && !rounds->holds) {
			break;
		} else if (frame == FRAME_BAD || size > LIMIT_RECORD_BYTES ||
			   !window_fill(window, at + size)) {
			if (!rounds->holds)
				break;
			struct reach reach = search_for_mark(rounds, window);
			reach.shows_damage = frame == FRAME_BAD && is_plain;
			return reach;
		}
	}
	return (struct reach){ at, AT_RECORD };
}

/* A seal comes before the first of the kernel's records, if at all. */
static bool watch(struct rounds *rounds, struct window *window, struct error *err)
{
	uint64_t size, offset = window_offset(window);
	enum frame frame;
	while ((frame = frame_measure(window_bytes(window), rounds->big_endian, &size)) ==
		       FRAME_SHORT &&
	       size <= LIMIT_RECORD_BYTES && window_fill(window, size))
		;
	if (frame != FRAME_WHOLE)
		return true;
	struct bytes record = { window_bytes(window).data, size };
	bool ok = verifier_add_record(rounds->verifier, record, offset, err);
	rounds->is_watching = verifier_state(rounds->verifier) == CHECKSUM_ABSENT &&
			      load_u32(record.data, rounds->big_endian) >= RECORD_FIRST_TOOL_TYPE;
	rounds->checked = rounds->is_watching || is_sealed(rounds) ? offset + size : UNKNOWN_SIZE;
	return ok;
}

bool rounds_advance(struct rounds *rounds, struct window *window, struct data_span span,
		    struct damage *damage, bool *dropped, struct error *err)
{
	*dropped = false;
	if (!window_fill(window, 1))
		return true;
	if (rounds->is_watching)
		return watch(rounds, window, err) || damage_pass(damage, err);

	struct reach reach = walk(rounds, window);
	const uint8_t *start = window_bytes(window).data;
	uint64_t offset = window_offset(window);
	verifier_add_payload(rounds->verifier, (struct bytes){ start, reach.size });
	bool ok = true;
	if (reach.stop == AT_MARK) {
		struct bytes mark = { start + reach.size, ROUND_MARK_SIZE };
		ok = verifier_add_record(rounds->verifier, mark, offset + reach.size, err);
		reach.size += mark.size;
	} else if (reach.stop == AT_END && span.end != UNKNOWN_SIZE && !window->failure.status) {
		ok = FAIL_AT(err, STATUS_MALFORMED, offset, "the last round has lost its checksum");
	}
	rounds->checked = offset + reach.size;
	if (ok || !rounds->holds)
		return ok || damage_pass(damage, err);

	if (!damage_is_tolerated(damage, err))
		return false;
	if (reach.shows_damage) {
		damage_record(damage, err, "the whole records in it are used, unverified");
		return true;
	}
	damage_record(damage, err, "skipped %zu bytes, from byte %" PRIu64 " up to %" PRIu64,
		      reach.size, offset, rounds->checked);
	window->start += reach.size;
	*dropped = true;
	return true;
}

bool rounds_notice(struct rounds *rounds, const struct raw_record *raw, struct error *err)
{
	if (rounds->checked != UNKNOWN_SIZE || !is_mark(rounds, raw->data))
		return true;
	bool ok = verifier_add_record(rounds->verifier, (struct bytes){ raw->data, raw->size },
				      raw->offset, err);
	if (is_sealed(rounds))
		rounds->checked = raw->offset + raw->size;
	return ok;
}

bool rounds_finish(struct rounds *rounds, struct damage *damage, struct error *err)
{
	/* After other damage, that the closing checksum is off says nothing new. */
	return damage->count || verifier_finish(rounds->verifier, err) || damage_pass(damage, err);
}
