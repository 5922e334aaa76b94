#include "writer/layout.h"

#include "base/scoped.h"
#include "format/checksum.h"
#include "writer/features.h"

#include <zstd.h>

#define MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" when little-endian */

enum {
	FILE_HEADER_SIZE = 104,
	PIPE_HEADER_SIZE = 16,
	SECTION_SIZE = 16,
	/* perf 6.1 takes this feature for the end of a pipe's, and rejects a higher one. */
	PIPE_FEATURE_LIMIT = 32,
};

struct file_header {
	uint32_t attr_size;
	struct section attrs, data;
	uint64_t features[FEATURE_LIMIT / 64];
};

/* Appends the ids and then the attrs to a buffer that starts at `base` in the file. */
static struct section append_events(const struct recording *recording, uint32_t attr_size,
				    uint64_t base, struct buffer *out)
{
	const struct event_list *events = &recording->events;
	uint64_t ids_offset = base + out->size;
	for (size_t i = 0; i < events->all.count; i++)
		words_encode(
			words_of(events->all.items[i]->ids.items, events->all.items[i]->ids.count),
			out);

	size_t start = out->size;
	for (size_t i = 0; i < events->all.count; i++) {
		const struct event *event = events->all.items[i];
		struct attr attr = attr_to_store(&event->attr);
		attr_encode(&attr, attr_size, out);
		buffer_append_uint(out, ids_offset, 8);
		buffer_append_uint(out, 8 * event->ids.count, 8);
		ids_offset += 8 * event->ids.count;
	}
	return (struct section){ base + start, out->size - start };
}

static void store_header(struct file_layout *layout, const struct file_header *header,
			 uint64_t tail_offset)
{
	struct buffer *head = &layout->head;
	if (head->failed || layout->tail.failed)
		return;
	const uint64_t words[FILE_HEADER_SIZE / 8] = {
		MAGIC,
		FILE_HEADER_SIZE,
		header->attr_size + SECTION_SIZE,
		header->attrs.offset,
		header->attrs.size,
		header->data.offset,
		header->data.size,
		[9] = header->features[0],
		header->features[1],
		header->features[2],
		header->features[3],
	};
	for (size_t i = 0; i < COUNT_OF(words); i++)
		store_uint(head->data + 8 * i, words[i], 8, head->big_endian);
	if (layout->sealed)
		seal_file(head->data, head->size,
			  (struct bytes){ layout->tail.data, layout->tail.size }, tail_offset);
}

static size_t count_ids(const struct event_list *events)
{
	size_t count = 0;
	for (size_t i = 0; i < events->all.count; i++)
		count += events->all.items[i]->ids.count;
	return count;
}

void file_layout_start(struct file_layout *layout, const struct recording *recording, bool sealed)
{
	*layout = (struct file_layout){
		.head.big_endian = recording->big_endian,
		.tail.big_endian = recording->big_endian,
		.sealed = sealed,
		.event_count = recording->events.all.count,
		.id_count = count_ids(&recording->events),
		.head_attr_size = attr_size_for(recording),
	};
	buffer_append_zeros(&layout->head, FILE_HEADER_SIZE + (sealed ? SEAL_SIZE : 0));
	layout->head_attrs = append_events(recording, layout->head_attr_size, 0, &layout->head);
	struct file_header header = { layout->head_attr_size, layout->head_attrs,
				      .data.offset = layout->head.size };
	store_header(layout, &header, 0);
}

static void append_features(const struct recording *recording,
			    const struct compression *compression, uint64_t base,
			    struct file_header *header, struct buffer *out)
{
	SCOPED(buffer) struct buffer sections = { .big_endian = out->big_endian };
	size_t ends[FEATURE_LIMIT], count = 0;
	for (unsigned feature = 1; feature < FEATURE_LIMIT; feature++) {
		if (feature_encode(recording, compression, feature, &sections)) {
			header->features[feature / 64] |= BIT(feature % 64);
			ends[count++] = sections.size;
		}
	}
	for (size_t i = 0, start = 0; i < count; start = ends[i++]) {
		buffer_append_uint(out, base + SECTION_SIZE * count + start, 8);
		buffer_append_uint(out, ends[i] - start, 8);
	}
	buffer_append(out, sections.data, sections.size);
	out->failed |= sections.failed;
}

static void append_names(struct bytes log, struct buffer *out)
{
	SCOPED(buffer) struct buffer frame = { 0 };
	size_t room = ZSTD_compressBound(log.size);
	ZSTD_CCtx *zstd = buffer_reserve(&frame, room) ? ZSTD_createCCtx() : NULL;
	if (zstd) {
		/* A repaired copy has no seal. */
		ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, true);
		frame.size = ZSTD_compress2(zstd, frame.data, room, log.data, log.size);
	}
	out->failed |= !zstd || ZSTD_isError(frame.size);
	ZSTD_freeCCtx(zstd);
	if (!out->failed) {
		names_append_header(frame.size, out);
		buffer_append(out, frame.data, frame.size);
	}
}

void file_layout_finish(struct file_layout *layout, const struct recording *recording,
			const struct compression *compression, struct bytes names,
			uint64_t data_end)
{
	struct file_header header = {
		layout->head_attr_size,
		layout->head_attrs,
		{ layout->head.size, data_end - layout->head.size },
	};
	layout->tail.size = 0;
	append_features(recording, compression, data_end, &header, &layout->tail);

	/* Events or ids came late, as those of a CPU that went online do. */
	if (recording->events.all.count != layout->event_count ||
	    count_ids(&recording->events) != layout->id_count) {
		header.attr_size = attr_size_for(recording);
		header.attrs = append_events(recording, header.attr_size, data_end, &layout->tail);
	}
	if (names.size)
		append_names(names, &layout->tail);
	store_header(layout, &header, data_end);
}

void file_layout_free(struct file_layout *layout)
{
	buffer_free(&layout->head);
	buffer_free(&layout->tail);
}

static bool append_attr_records(const struct recording *recording, struct buffer *out,
				struct error *err)
{
	uint32_t attr_size = attr_size_for(recording);
	for (size_t i = 0; i < recording->events.all.count; i++) {
		const struct event *event = recording->events.all.items[i];
		struct record record = {
			.raw.type = RECORD_ATTR,
			.attr = { attr_to_store(&event->attr),
				  words_of(event->ids.items, event->ids.count) },
		};
		record.attr.attr.size = attr_size;
		if (!record_encode(&record, out, err))
			return false;
	}
	return true;
}

/* These name the events even when EVENT_DESC is too large for a record. */
static bool append_name_records(const struct recording *recording, struct buffer *out,
				struct error *err)
{
	for (size_t i = 0; i < recording->events.all.count; i++) {
		const struct event *event = recording->events.all.items[i];
		if (!event->ids.count)
			continue;
		struct record record = {
			.raw.type = RECORD_EVENT_UPDATE,
			.event_update = { UPDATE_NAME, event->ids.items[0], event->name },
		};
		if (!record_encode(&record, out, err))
			return false;
	}
	return true;
}

static bool append_feature_record(unsigned feature, const struct buffer *section,
				  struct buffer *out, struct error *err)
{
	if (section->failed)
		return FAIL_MEMORY(err);
	if (section->size > RECORD_MAX_SIZE - RECORD_HEADER_SIZE - 8)
		return true; /* the pipe layout has no way to carry it */
	struct record record = {
		.raw.type = RECORD_FEATURE,
		.feature = { feature, { section->data, section->size } },
	};
	return record_encode(&record, out, err);
}

/*
 * perf ends the list with an empty feature, numbered one past the last that it knows. This list has
 * no such end, because no number suits them all: 6.1 insists on 32, which 7.2 calls invalid.
 */
static bool append_feature_records(const struct recording *recording,
				   const struct compression *compression, struct buffer *out,
				   struct error *err)
{
	SCOPED(buffer) struct buffer section = { .big_endian = out->big_endian };
	for (unsigned feature = FEATURE_HOSTNAME; feature < PIPE_FEATURE_LIMIT; feature++) {
		if (feature_encode(recording, compression, feature, &section) &&
		    !append_feature_record(feature, &section, out, err))
			return false;
		section.size = 0;
	}
	return true;
}

static bool append_tracing_data(const struct recording *recording, struct buffer *out,
				struct error *err)
{
	SCOPED(buffer) struct buffer section = { .big_endian = out->big_endian };
	if (!feature_encode(recording, &(struct compression){ 0 }, FEATURE_TRACING_DATA, &section))
		return true;
	buffer_append_zeros(&section, -section.size % 8);
	struct record record = { .raw.type = RECORD_TRACING_DATA,
				 .tracing_data.size = (uint32_t)section.size };
	if (!record_encode(&record, out, err))
		return false;
	buffer_append(out, section.data, section.size);
	return !section.failed || FAIL_MEMORY(err);
}

bool pipe_layout_start(const struct recording *recording, const struct compression *compression,
		       struct buffer *out, struct error *err)
{
	buffer_append_uint(out, MAGIC, 8);
	buffer_append_uint(out, PIPE_HEADER_SIZE, 8);
	return append_attr_records(recording, out, err) &&
	       append_feature_records(recording, compression, out, err) &&
	       append_tracing_data(recording, out, err) && append_name_records(recording, out, err);
}
