#include "reader/checksum_walk.h"

#include "reader/limits.h"
#include "reader/record_bounds.h"

#include <inttypes.h>

static bool is_sealed(const struct checksum_walk *walk)
{
	return verifier_state(walk->verifier) == CHECKSUM_SEALED;
}

void checksum_walk_start(struct checksum_walk *walk, const struct recording *recording)
{
	walk->big_endian = recording->big_endian;
	walk->awaits_seal = recording->layout == LAYOUT_PIPE;
	walk->walked_to = walk->awaits_seal || is_sealed(walk) ? 0 : UNKNOWN_SIZE;
}

static size_t size_of(const struct checksum_walk *walk, const uint8_t *header)
{
	return load_u16(header + 6, walk->big_endian);
}

static bool is_mark(const struct checksum_walk *walk, const uint8_t *header)
{
	return load_u32(header, walk->big_endian) == RECORD_EVENT_TYPE &&
	       is_size_of_mark(size_of(walk, header));
}

/* How far a walk has come, in bytes from the window's start, and what stopped it. */
struct reach {
	size_t size;
	enum {
		AT_RECORD, /* the round goes on */
		AT_MARK,
		AT_END,
	} stop;
	bool shows_damage; /* a bad header, which the scanner will also find and skip */
};

/* Records can't be followed through a damaged round, but its mark can be searched for. */
static struct reach search_for_mark(const struct checksum_walk *walk, struct window *window)
{
	size_t at = 0; /* start over: a damaged size may have led the walk past the mark */
	for (; at < LIMIT_HELD_ROUND_BYTES; at++) {
		if (at + RECORD_HEADER_SIZE > window_left(window) &&
		    !window_fill(window, at + RECORD_HEADER_SIZE))
			return (struct reach){ window_left(window), AT_END };
		if (!is_mark(walk, window_bytes(window).data + at))
			continue;
		size_t size = size_of(walk, window_bytes(window).data + at);
		if (window_fill(window, at + size) &&
		    is_checksum_record((struct bytes){ window_bytes(window).data + at, size }))
			return (struct reach){ at, AT_MARK };
	}
	return (struct reach){ at, AT_RECORD };
}

static struct reach walk_round(const struct checksum_walk *walk, struct window *window)
{
	size_t at = 0;
	bool is_plain = true; /* nothing is compressed, which would hide where damage is */
	while (at < LIMIT_HELD_ROUND_BYTES) {
		struct bytes rest = { window->data + window->start + at, window_left(window) - at };
		uint64_t size = bounds_plain_size(rest, walk->big_endian);
		if (LIKELY(size)) {
			at += size;
			continue;
		}
		enum bounds bounds = bounds_measure(rest, walk->big_endian, &size);
		if (bounds == BOUNDS_WHOLE && is_mark(walk, rest.data))
			return (struct reach){ at, AT_MARK };
		if (bounds == BOUNDS_WHOLE) {
			is_plain &= !record_is_compressed(load_u32(rest.data, walk->big_endian));
			at += size;
		} else if (at && !walk->holds_rounds) {
			break;
		} else if (bounds == BOUNDS_BAD || size > LIMIT_RECORD_BYTES ||
			   !window_fill(window, at + size)) {
			if (!walk->holds_rounds)
				break;
			struct reach reach = search_for_mark(walk, window);
			/* A walk that has passed the mark followed a wrong size, which does not
			 * show. */
			reach.shows_damage = bounds == BOUNDS_BAD && is_plain && at <= reach.size;
			return reach;
		}
	}
	return (struct reach){ at, AT_RECORD };
}

/* A seal comes before the first of the kernel's records, if at all. */
static bool await_seal(struct checksum_walk *walk, struct window *window, struct error *err)
{
	uint64_t size, offset = window_offset(window);
	enum bounds bounds;
	while ((bounds = bounds_measure(window_bytes(window), walk->big_endian, &size)) ==
		       BOUNDS_SHORT &&
	       size <= LIMIT_RECORD_BYTES && window_fill(window, size))
		;
	if (bounds != BOUNDS_WHOLE)
		return true;
	struct bytes record = { window_bytes(window).data, size };
	bool ok = verifier_add_record(walk->verifier, record, offset, err);
	walk->awaits_seal = verifier_state(walk->verifier) == CHECKSUM_ABSENT &&
			    load_u32(record.data, walk->big_endian) >= RECORD_FIRST_TOOL_TYPE;
	walk->walked_to = walk->awaits_seal || is_sealed(walk) ? offset + size : UNKNOWN_SIZE;
	return ok;
}

bool checksum_walk_advance(struct checksum_walk *walk, struct window *window, struct data_span span,
			   struct damage *damage, bool *dropped, struct error *err)
{
	*dropped = false;
	if (!window_fill(window, 1))
		return true;
	if (walk->awaits_seal)
		return await_seal(walk, window, err) || damage_tolerate(damage, err);

	struct reach reach = walk_round(walk, window);
	const uint8_t *start = window_bytes(window).data;
	uint64_t offset = window_offset(window);
	verifier_add_payload(walk->verifier, (struct bytes){ start, reach.size });
	bool ok = true;
	if (reach.stop == AT_MARK) {
		struct bytes mark = { start + reach.size, size_of(walk, start + reach.size) };
		ok = verifier_add_record(walk->verifier, mark, offset + reach.size, err);
		reach.size += mark.size;
	} else if (reach.stop == AT_END && span.end != UNKNOWN_SIZE && !window->failure.status) {
		ok = FAIL_AT(err, STATUS_MALFORMED, offset, "the last round has lost its checksum");
	}
	walk->walked_to = offset + reach.size;
	if (ok || !walk->holds_rounds)
		return ok || damage_tolerate(damage, err);

	if (!damage_is_tolerable(damage, err))
		return false;
	if (reach.shows_damage) {
		damage_add(damage, err, "the whole records in it are used, unverified");
		return true;
	}
	damage_add(damage, err, "skipped %zu bytes, from byte %" PRIu64 " up to %" PRIu64,
		   reach.size, offset, walk->walked_to);
	window->start += reach.size;
	*dropped = true;
	return true;
}

bool checksum_walk_see(struct checksum_walk *walk, const struct raw_record *raw, struct error *err)
{
	if (walk->walked_to != UNKNOWN_SIZE || !is_mark(walk, raw->data))
		return true;
	bool ok = verifier_add_record(walk->verifier, (struct bytes){ raw->data, raw->size },
				      raw->offset, err);
	if (is_sealed(walk))
		walk->walked_to = raw->offset + raw->size;
	return ok;
}

bool checksum_walk_finish(struct checksum_walk *walk, struct damage *damage, struct error *err)
{
	/* After other damage the closing checksum is bound to fail, so it is not reported. */
	return damage->count || verifier_finish(walk->verifier, err) ||
	       damage_tolerate(damage, err);
}
