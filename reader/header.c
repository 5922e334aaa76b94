#include "reader/header.h"

#include "base/scoped.h"
#include "format/limits.h"
#include "reader/identify.h"
#include "reader/limits.h"
#include "reader/names_section.h"
#include "reader/sections.h"

#include <inttypes.h>

enum {
	MAGIC_SIZE = 8,
	SLOT_SIZE_AT = 16,
	ATTRS_AT = 24,
	DATA_AT = 40,
	EVENT_TYPES_AT = 56,
	FEATURE_MAP_AT = 72, /* where the oldest headers end */
	FILE_HEADER_SIZE = 104,
	LARGEST_HEADER = 4096,
	PAIR_SIZE = 16, /* an offset and a size */
	SMALLEST_ATTR = 64,
	EVENT_TYPE_SIZE = 72,
	DIRECTORY_VERSION = 1,
};

struct parse {
	struct extent file;
	struct recording *recording;
	struct verifier *verifier;
	struct damage *damage;
	uint8_t head[FILE_HEADER_SIZE];
	struct sections sections;
	bool has_feature[FEATURE_LIMIT];
	unsigned feature_count;
	bool is_truncated, is_missing_sections, distrusts_features;
};

static bool is_version_1(const uint8_t *magic)
{
	return !memcmp(magic, "PERFFILE", MAGIC_SIZE) || !memcmp(magic, "ELIFFREP", MAGIC_SIZE);
}

/* Version 1's magic is the same in both byte orders, so the header size after it decides. */
static bool is_big_endian(const uint8_t *head)
{
	return is_version_1(head) ? !load_u32(head + MAGIC_SIZE, true) : head[0] == '2';
}

static uint64_t header_size(const uint8_t *head)
{
	return load_u64(head + MAGIC_SIZE, is_big_endian(head));
}

bool header_is_pipe(struct bytes head)
{
	return head.size >= PIPE_HEADER_SIZE && header_size(head.data) == PIPE_HEADER_SIZE;
}

static void read_magic(const uint8_t *head, struct recording *recording)
{
	recording->version = is_version_1(head) ? 1 : 2;
	recording->big_endian = recording->events.big_endian = is_big_endian(head);
}

struct data_span header_read_pipe(struct bytes head, struct recording *recording,
				  struct verifier *verifier)
{
	verifier_start_pipe(verifier, (struct bytes){ head.data, PIPE_HEADER_SIZE });
	read_magic(head.data, recording);
	recording->layout = LAYOUT_PIPE;
	return (struct data_span){ PIPE_HEADER_SIZE, UNKNOWN_SIZE };
}

static struct section section_at(const struct parse *p, const uint8_t *pair, uint64_t stated_at,
				 const char *kind)
{
	bool big_endian = p->recording->big_endian;
	return (struct section){ load_u64(pair, big_endian), load_u64(pair + 8, big_endian),
				 stated_at, kind };
}

/* Goes on without a section, if salvaging. Truncation is reported once, not for each section. */
static bool do_without(struct parse *p, struct error *err)
{
	bool is_truncated = err->status == STATUS_TRUNCATED;
	p->is_missing_sections = true;
	if (is_truncated && p->is_truncated)
		return true;
	p->is_truncated |= is_truncated;
	return damage_tolerate(p->damage, err);
}

static bool load(const struct parse *p, struct section section, struct buffer *contents,
		 struct error *err)
{
	if (section.size > LIMIT_SECTION_BYTES)
		return FAIL_AT(err, STATUS_UNSUPPORTED, section.stated_at,
			       "a %s of %" PRIu64 " bytes is past the limit of %u MiB",
			       section.kind, section.size, LIMIT_SECTION_BYTES >> 20);
	contents->size = 0;
	if (!buffer_reserve(contents, section.size))
		return FAIL_MEMORY(err);
	contents->size = section.size;
	return extent_read(p->file, section.offset, contents->data, section.size, err);
}

static bool claim(struct parse *p, struct section section, struct buffer *contents,
		  struct error *err)
{
	return sections_add(&p->sections, section, err) && load(p, section, contents, err);
}

/*
 * The feature bitmap is an array of the writer's longs. Whether those have 32 or 64 bits matters
 * only if they are big-endian, and is guessed from the bits that are set.
 */
static void read_feature_map(struct parse *p)
{
	const uint8_t *map = p->head + FEATURE_MAP_AT;
	bool big_endian = p->recording->big_endian;
	uint64_t first = load_u64(map, big_endian);
	bool is_narrow = big_endian && !(first & BIT(FEATURE_HOSTNAME)) &&
			 (first & BIT(32 + FEATURE_HOSTNAME) || (first && !(uint32_t)first));
	for (unsigned i = 0; i < FEATURE_LIMIT; i++) {
		p->has_feature[i] = is_narrow
					    ? load_u32(map + i / 32 * 4, big_endian) >> i % 32 & 1
					    : load_u64(map + i / 64 * 8, big_endian) >> i % 64 & 1;
		p->feature_count += p->has_feature[i];
	}
}

static bool read_event(struct parse *p, struct bytes slot, uint64_t offset, struct error *err)
{
	bool big_endian = p->recording->big_endian;
	size_t room = slot.size - PAIR_SIZE, stated = load_u32(slot.data + 4, big_endian);
	if (stated && stated != room)
		damage_note(p->damage, offset, "an attr of %zu bytes lies in a slot for %zu",
			    stated, room);
	struct attr attr;
	attr_decode((struct bytes){ slot.data, stated >= SMALLEST_ATTR ? MIN(stated, room) : room },
		    big_endian, &attr);

	struct section list = section_at(p, slot.data + room, offset + room, "list of event ids");
	SCOPED(buffer) struct buffer ids = { 0 };
	if (list.size % 8)
		return FAIL_AT(err, STATUS_MALFORMED, list.stated_at,
			       "a list of event ids has %" PRIu64 " bytes, no multiple of 8",
			       list.size);
	if (!claim(p, list, &ids, err))
		return false;
	if (event_list_add(&p->recording->events, &attr,
			   (struct words){ ids.data, ids.size / 8, big_endian }, err))
		return true;
	err->offset = err->status == STATUS_SYSTEM ? NO_OFFSET : offset;
	return false;
}

static bool read_events(struct parse *p, struct error *err)
{
	uint64_t slot_size = load_u64(p->head + SLOT_SIZE_AT, p->recording->big_endian);
	struct section attrs = section_at(p, p->head + ATTRS_AT, ATTRS_AT, "section of attrs");
	if (!attrs.size)
		return FAIL_AT(err, STATUS_MALFORMED, ATTRS_AT, "the file describes no event");
	if (slot_size < SMALLEST_ATTR + PAIR_SIZE || attrs.size % slot_size)
		return FAIL_AT(err, STATUS_MALFORMED, SLOT_SIZE_AT,
			       "%" PRIu64 " bytes of attrs can't be in slots of %" PRIu64,
			       attrs.size, slot_size);
	if (!sections_add(&p->sections, attrs, err))
		return false;
	if (slot_size > LIMIT_ATTR_BYTES || attrs.size / slot_size > LIMIT_EVENTS)
		return FAIL_AT(err, STATUS_UNSUPPORTED, ATTRS_AT,
			       "%" PRIu64 " events of %" PRIu64
			       " bytes each are past the limit of %u events of %u bytes",
			       attrs.size / slot_size, slot_size, LIMIT_EVENTS, LIMIT_ATTR_BYTES);

	SCOPED(buffer) struct buffer slots = { 0 };
	if (!load(p, attrs, &slots, err))
		return false;
	for (size_t at = 0; at < slots.size; at += slot_size)
		if (!read_event(p, (struct bytes){ slots.data + at, slot_size }, attrs.offset + at,
				err))
			return false;
	return true;
}

/* The oldest files name their events here, each as the body of an EVENT_TYPE record. */
static bool read_event_types(struct parse *p, struct error *err)
{
	struct section section =
		section_at(p, p->head + EVENT_TYPES_AT, EVENT_TYPES_AT, "section of event types");
	SCOPED(buffer) struct buffer types = { 0 };
	if (!claim(p, section, &types, err))
		return false;
	size_t size = MIN(types.size, (size_t)LIMIT_EVENTS * EVENT_TYPE_SIZE);
	for (size_t at = 0; at + EVENT_TYPE_SIZE <= size; at += EVENT_TYPE_SIZE) {
		const uint8_t *name = types.data + at + 8;
		struct record record = {
			.raw = { .type = RECORD_EVENT_TYPE, .offset = section.offset + at },
			.event_type = { load_u64(types.data + at, p->recording->big_endian),
					{ name,
					  strnlen((const char *)name, EVENT_TYPE_SIZE - 8) } },
		};
		if (!recording_apply(p->recording, &record, err))
			return false;
	}
	return true;
}

static bool read_feature(struct parse *p, unsigned feature, struct section section,
			 size_t fixed_sections, struct error *err)
{
	section.feature = feature_name(feature);
	if (!section.feature)
		damage_note(p->damage, section.stated_at, "feature %u is unknown, and is skipped",
			    feature);
	SCOPED(buffer) struct buffer contents = { 0 };
	if (!sections_add(&p->sections, section, err))
		return false;
	if (!sections_keep_apart(&p->sections, fixed_sections, section, err)) {
		p->sections.all.count--;
		return false;
	}
	return load(p, section, &contents, err) &&
	       recording_add_feature(p->recording, feature,
				     (struct bytes){ contents.data, contents.size }, section.offset,
				     err);
}

static bool read_features(struct parse *p, uint64_t table_offset, struct error *err)
{
	struct section table = { table_offset, p->feature_count * PAIR_SIZE, DATA_AT,
				 "table of features" };
	SCOPED(buffer) struct buffer pairs = { 0 };
	if (!claim(p, table, &pairs, err))
		return do_without(p, err);
	size_t fixed_sections = p->sections.all.count, at = 0;
	for (unsigned feature = 0; feature < FEATURE_LIMIT; feature++) {
		if (!p->has_feature[feature])
			continue;
		struct section section =
			section_at(p, pairs.data + at, table_offset + at, "feature section");
		at += PAIR_SIZE;
		if (!read_feature(p, feature, section, fixed_sections, err) && !do_without(p, err))
			return false;
	}
	return true;
}

/*
 * A data size of 0 means either that the writer never finished, or that there are no records.
 * Without records, the feature table is at the data's offset, and its first entry points into the
 * file.
 */
static bool is_finished(const struct parse *p, struct section data)
{
	if (data.size)
		return true;
	if (!p->feature_count)
		return data.offset == p->file.size;
	uint8_t pair[PAIR_SIZE];
	if (data.offset > p->file.size || p->file.size - data.offset < PAIR_SIZE ||
	    file_read_at(p->file.fd, pair, PAIR_SIZE, p->file.offset + data.offset) != PAIR_SIZE)
		return false;
	struct section first = section_at(p, pair, 0, NULL);
	return first.offset >= data.offset + p->feature_count * PAIR_SIZE &&
	       add_saturating(first.offset, first.size) <= p->file.size;
}

static bool read_data_and_features(struct parse *p, struct section data, struct data_span *span,
				   struct error *err)
{
	*span = (struct data_span){ data.offset, UNKNOWN_SIZE };
	if (!is_finished(p, data)) {
		error_set(err, STATUS_TRUNCATED, DATA_AT + 8,
			  "the recording is unfinished: its header has no data size");
		error_hint(err, "its recorder was killed, or is still running");
		return do_without(p, err);
	}
	if (!sections_add(&p->sections, data, err)) {
		span->is_truncated = err->status == STATUS_TRUNCATED;
		return do_without(p, err);
	}
	span->end = data.offset + data.size;
	return p->distrusts_features || read_features(p, span->end, err);
}

/* No field of the header points to them, so that perf does not see them. */
static bool read_stored_names(struct parse *p, struct error *err)
{
	uint64_t start = sections_end(&p->sections), size;
	uint8_t header[NAMES_HEADER_SIZE];
	bool is_known;
	if (p->is_missing_sections || p->distrusts_features || p->file.size - start < sizeof header)
		return true;
	if (!extent_read(p->file, start, header, sizeof header, err))
		return false;
	if (!names_read_header(header, &size, &is_known))
		return true;
	struct section section = { start + sizeof header, size, start, "section of stored names" };
	SCOPED(buffer) struct buffer frame = { 0 };
	if (!claim(p, section, &frame, err))
		return false;
	if (!is_known)
		damage_note(p->damage, start,
			    "the stored names are of a later version, and are skipped");
	if (!is_known ||
	    names_section_read((struct bytes){ frame.data, frame.size }, &p->recording->names, err))
		return true;
	err->offset = err->status == STATUS_SYSTEM ? NO_OFFSET : section.offset;
	return false;
}

static bool choose_layout(struct parse *p, struct error *err)
{
	if (!p->has_feature[FEATURE_DIR_FORMAT])
		return true;
	struct bytes section = p->recording->features[FEATURE_DIR_FORMAT];
	uint64_t version = section.size >= 8 ? load_u64(section.data, p->recording->big_endian)
					     : DIRECTORY_VERSION;
	if (version > DIRECTORY_VERSION)
		return FAIL(err, STATUS_UNSUPPORTED,
			    "version %" PRIu64 " of the directory layout is unknown", version);
	if (version)
		p->recording->layout = LAYOUT_DIRECTORY;
	return true;
}

static bool read_sections(struct parse *p, struct data_span *span, struct error *err)
{
	struct section data = section_at(p, p->head + DATA_AT, DATA_AT, "data section");
	p->recording->data_offset = data.offset;
	p->recording->data_size = data.size;
	read_feature_map(p);
	if (data.offset < header_size(p->head) && data.size)
		return FAIL_AT(err, STATUS_MALFORMED, DATA_AT,
			       "the data section overlaps the header");

	/* Records are useless without their events, so go on only if the file has none. */
	if (!read_events(p, err))
		return err->status == STATUS_TRUNCATED && data.offset >= p->file.size &&
		       do_without(p, err);
	return (read_event_types(p, err) || do_without(p, err)) &&
	       read_data_and_features(p, data, span, err) && choose_layout(p, err) &&
	       (read_stored_names(p, err) || do_without(p, err)) &&
	       sections_check(&p->sections, p->is_missing_sections, p->damage, err);
}

static bool read_for_verifier(void *file, uint64_t offset, void *data, size_t size,
			      struct error *err)
{
	return extent_read(*(const struct extent *)file, offset, data, size, err);
}

/* Comes first, so that a changed offset is not mistaken for truncation. */
static bool verify(struct parse *p, struct error *err)
{
	struct checked_file file = { p->file.size, read_for_verifier, &p->file };
	if (verifier_start_file(p->verifier, &file, err))
		return true;
	if (!damage_is_tolerable(p->damage, err))
		return false;
	p->distrusts_features = err->offset > SEAL_OFFSET && damage_drops_suspects(p->damage);
	damage_add(p->damage, err, p->distrusts_features ? "all features are dropped" : NULL);
	return true;
}

static bool read_all(struct parse *p, struct data_span *span, struct error *err)
{
	struct bytes head = { p->head, MIN(p->file.size, sizeof p->head) };
	if (!extent_read(p->file, 0, p->head, head.size, err))
		return false;
	struct window start = { .data = p->head, .end = head.size, .ended = true };
	if (identify(&start) != CONTENT_RECORDING) {
		identify_explain(head, err);
		return false;
	}
	if (header_is_pipe(head)) {
		*span = header_read_pipe(head, p->recording, p->verifier);
		return true;
	}
	if (!verify(p, err))
		return false;
	read_magic(p->head, p->recording);
	uint64_t size = head.size < PIPE_HEADER_SIZE ? PIPE_HEADER_SIZE : header_size(p->head);
	if (head.size >= PIPE_HEADER_SIZE && size != FEATURE_MAP_AT &&
	    (size < FILE_HEADER_SIZE || size > LARGEST_HEADER))
		return FAIL_AT(err, STATUS_MALFORMED, MAGIC_SIZE,
			       "no header has %" PRIu64 " bytes, as this one says", size);
	if (size == FEATURE_MAP_AT)
		memset(p->head + size, 0, sizeof p->head - size);
	if (!sections_add(&p->sections, (struct section){ 0, size, 0, "header" }, err))
		return do_without(p, err);
	return read_sections(p, span, err);
}

bool header_read(struct extent file, struct recording *recording, struct verifier *verifier,
		 struct damage *damage, struct data_span *data, struct error *err)
{
	struct parse p = {
		.file = file,
		.recording = recording,
		.verifier = verifier,
		.damage = damage,
		.sections.file_size = file.size,
	};
	*data = (struct data_span){ 0 };
	bool ok = read_all(&p, data, err);
	free(p.sections.all.items);
	return ok;
}
