#include "convert/pprof.h"

#include "base/text.h"
#include "convert/gzip.h"
#include "convert/protobuf.h"
#include "profile/frame_labels.h"

#include <ctype.h>
#include <stdlib.h>

/* The field numbers of profile.proto. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING_TABLE = 6,
	PROFILE_TIME_NANOS = 9,
	PROFILE_DURATION_NANOS = 10,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD = 12,
	PROFILE_COMMENT = 13,
	PROFILE_DEFAULT_SAMPLE_TYPE = 14,

	VALUE_TYPE_TYPE = 1,
	VALUE_TYPE_UNIT = 2,

	SAMPLE_LOCATION_IDS = 1,
	SAMPLE_VALUES = 2,
	SAMPLE_LABEL = 3,

	LABEL_KEY = 1,
	LABEL_TEXT = 2,
	LABEL_NUMBER = 3,
	LABEL_UNIT = 4,

	MAPPING_ID = 1,
	MAPPING_START = 2,
	MAPPING_LIMIT = 3,
	MAPPING_FILE_OFFSET = 4,
	MAPPING_FILENAME = 5,
	MAPPING_BUILD_ID = 6,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_FILENAMES = 8,
	MAPPING_HAS_LINE_NUMBERS = 9,
	MAPPING_HAS_INLINE_FRAMES = 10,

	PLACE_ID = 1,
	PLACE_MAPPING_ID = 2,
	PLACE_ADDRESS = 3,
	PLACE_LINE = 4,

	LINE_FUNCTION_ID = 1,
	LINE_NUMBER = 2,

	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_FILENAME = 4,
};

#define SMALLEST_PAGE UINT64_C(4096)
#define COMPRESS_EVERY (1 << 18)

/* Up to this many events, each row is a sample. Past it, the zeros would cost too much. */
#define MOST_EVENTS_APART 1000

/* The part of a module that has locations. */
struct used_part {
	bool used, is_file, has_lines, has_inlines;
	uint64_t bias; /* from an offset to an address */
	uint64_t first, last;
	uint32_t id; /* Parca wants them to count up from 1 */
};

/* Running out of memory sticks in `profile.failed`. */
struct pprof {
	const struct summary *summary;
	const struct pprof_options *options;
	struct gzip gzip;
	struct buffer profile, message, inner, text;
	struct buffer user_labels; /* encoded, for every sample */
	struct intern strings;
	struct map functions; /* ids, by the numbers of name and file */
	struct used_part *parts;
	struct frame_labels labels; /* for what has no name */
	struct location_labels of_locations;
};

bool pprof_label_is_reserved(const char *key)
{
	return !strcmp(key, "comm") || !strcmp(key, "pid") || !strcmp(key, "tid");
}

/* The number in the string table of what `text` holds, which is then emptied. */
static uint32_t take_string(struct pprof *pprof)
{
	const char *text = buffer_text(&pprof->text);
	size_t known = pprof->strings.entries.count;
	uint32_t number = intern_add_text(&pprof->strings, text);
	if (number == known)
		protobuf_put_bytes(&pprof->profile, PROFILE_STRING_TABLE,
				   pprof->strings.entries.items[number]);
	pprof->profile.failed |= pprof->text.failed || number == NO_INDEX;
	pprof->text.size = 0;
	return number;
}

static uint32_t add_string(struct pprof *pprof, const char *text)
{
	text_append_printable(&pprof->text, text, strlen(text));
	return take_string(pprof);
}

static bool drain(struct pprof *pprof, struct error *err)
{
	return (pprof->profile.size < COMPRESS_EVERY && !pprof->profile.failed) ||
	       gzip_write(&pprof->gzip, &pprof->profile, err);
}

static bool is_clock(const struct summary_event *event)
{
	return text_starts_with(event->name, "cpu-clock") ||
	       text_starts_with(event->name, "task-clock");
}

/* Only types and units are in the string table yet, so a name that is there is taken. */
static uint32_t add_plain_type(struct pprof *pprof, const struct summary_event *event, size_t index)
{
	struct buffer *text = &pprof->text;
	buffer_append_text(text, is_clock(event) ? "cpu" : event->name);
	for (size_t i = 0; i < text->size; i++)
		if (!isalnum(text->data[i]) || text->data[i] > 127)
			text->data[i] = '_';
	while (!text->failed &&
	       (!text->size || intern_find(&pprof->strings, text->data, text->size) != NO_INDEX))
		buffer_printf(text, "_%zu", index + 1);
	return take_string(pprof);
}

static void put_value_type(struct pprof *pprof, unsigned field, uint32_t type,
			   const struct summary_event *event)
{
	const char *unit = event->counts_nanoseconds ? "nanoseconds" : "count";
	protobuf_put_number(&pprof->message, VALUE_TYPE_TYPE, type);
	protobuf_put_number(&pprof->message, VALUE_TYPE_UNIT, add_string(pprof, unit));
	protobuf_put_nested(&pprof->profile, field, &pprof->message);
}

static void put_header(struct pprof *pprof)
{
	/* Readers refuse a profile without a sample type, even an empty one. */
	static const struct summary_event no_event = { .name = "samples" };
	const struct summary *summary = pprof->summary;
	const struct summary_event *events =
		summary->events.count ? summary->events.items : &no_event;
	struct buffer *profile = &pprof->profile;

	add_string(pprof, "");
	uint32_t first_type = 0;
	for (size_t i = 0; i < MAX(summary->events.count, 1); i++) {
		uint32_t type = pprof->options->plain_types ? add_plain_type(pprof, &events[i], i)
							    : add_string(pprof, events[i].name);
		put_value_type(pprof, PROFILE_SAMPLE_TYPE, type, &events[i]);
		first_type = i ? first_type : type;
	}
	put_value_type(pprof, PROFILE_PERIOD_TYPE, first_type, events);
	/* The mean, which is exact for a fixed period and for a clock. */
	if (events->samples)
		protobuf_put_number(profile, PROFILE_PERIOD,
				    (events->weight + events->samples / 2) / events->samples);
	protobuf_put_number(profile, PROFILE_DEFAULT_SAMPLE_TYPE, first_type);
	if (summary->start_wall_ns <= INT64_MAX)
		protobuf_put_number(profile, PROFILE_TIME_NANOS, summary->start_wall_ns);
	if (summary->duration_ns <= INT64_MAX)
		protobuf_put_number(profile, PROFILE_DURATION_NANOS, summary->duration_ns);
	if (summary->lost_samples) {
		buffer_append_text(&pprof->text, "Lost samples: ");
		buffer_append_decimal(&pprof->text, summary->lost_samples);
		protobuf_put_number(profile, PROFILE_COMMENT, take_string(pprof));
	}
}

/* Processes load a file at different addresses, so it is placed where it was first seen. */
static uint64_t address_of(const struct pprof *pprof, const struct summary_location *location)
{
	if (location->module == NO_INDEX || !pprof->parts[location->module].is_file)
		return location->address;
	return pprof->parts[location->module].bias + location->offset;
}

static void measure_parts(struct pprof *pprof)
{
	const struct summary *summary = pprof->summary;
	for (size_t i = 0; i < summary->locations.count; i++) {
		const struct summary_location *location = &summary->locations.items[i];
		if (location->module == NO_INDEX)
			continue;
		struct used_part *part = &pprof->parts[location->module];
		if (!part->used) {
			*part = (struct used_part){
				.used = true,
				.is_file = location->kind == LOCATION_USER,
				.bias = location->address - location->is_caller - location->offset,
				.first = UINT64_MAX,
			};
		}
		part->first = MIN(part->first, address_of(pprof, location));
		part->last = MAX(part->last, address_of(pprof, location));
		part->has_inlines |= location->frame_count > 1;
		if (location->frame_count)
			part->has_lines |= summary->frames.items[location->first_frame].line > 0;
	}
}

static void put_mapping(struct pprof *pprof, size_t index)
{
	const struct summary_module *module = &pprof->summary->modules.items[index];
	const struct used_part *part = &pprof->parts[index];
	uint64_t bias = part->is_file ? part->bias : 0;
	uint64_t start = bias + ((part->first - bias) & -SMALLEST_PAGE);
	struct buffer *mapping = &pprof->message;
	protobuf_put_number(mapping, MAPPING_ID, part->id);
	protobuf_put_number(mapping, MAPPING_START, start);
	protobuf_put_number(mapping, MAPPING_LIMIT,
			    add_saturating(part->last | (SMALLEST_PAGE - 1), 1));
	protobuf_put_number(mapping, MAPPING_FILE_OFFSET, part->is_file ? start - bias : 0);
	protobuf_put_number(mapping, MAPPING_FILENAME, add_string(pprof, module->path));
	text_append_hex(&pprof->text,
			(struct bytes){ module->build_id.bytes, module->build_id.size });
	protobuf_put_number(mapping, MAPPING_BUILD_ID, take_string(pprof));
	/* Always, or pprof would take names from whatever file is at that path now. */
	protobuf_put_number(mapping, MAPPING_HAS_FUNCTIONS, true);
	protobuf_put_number(mapping, MAPPING_HAS_FILENAMES, part->has_lines);
	protobuf_put_number(mapping, MAPPING_HAS_LINE_NUMBERS, part->has_lines);
	protobuf_put_number(mapping, MAPPING_HAS_INLINE_FRAMES, part->has_inlines);
	protobuf_put_nested(&pprof->profile, PROFILE_MAPPING, mapping);
}

static bool looks_like_program(const struct summary_module *module)
{
	return module->path[0] == '/' && !text_ends_with(module->name, ".so") &&
	       !strstr(module->name, ".so.");
}

/* Readers take the first mapping for the program. */
static void put_mappings(struct pprof *pprof)
{
	const struct summary *summary = pprof->summary;
	uint32_t count = 0;
	for (int programs = 1; programs >= 0; programs--) {
		for (size_t i = 0; i < summary->modules.count; i++) {
			struct used_part *part = &pprof->parts[i];
			bool program =
				part->is_file && looks_like_program(&summary->modules.items[i]);
			if (part->used && program == programs) {
				part->id = ++count;
				put_mapping(pprof, i);
			}
		}
	}
}

/* A function has no system name, because pprof rewrites a name that equals it. */
static uint32_t add_function(struct pprof *pprof, uint32_t name, uint32_t file)
{
	uint32_t id = map_get(&pprof->functions, pair_key(name, file));
	if (id != NO_INDEX)
		return id;
	id = (uint32_t)pprof->functions.count + 1;
	pprof->profile.failed |= !map_put(&pprof->functions, pair_key(name, file), id);
	protobuf_put_number(&pprof->inner, FUNCTION_ID, id);
	protobuf_put_number(&pprof->inner, FUNCTION_NAME, name);
	protobuf_put_number(&pprof->inner, FUNCTION_FILENAME, file);
	protobuf_put_nested(&pprof->profile, PROFILE_FUNCTION, &pprof->inner);
	return id;
}

static void put_line(struct pprof *pprof, uint32_t name, const char *file, uint32_t line)
{
	uint32_t function = add_function(pprof, name, file ? add_string(pprof, file) : 0);
	protobuf_put_number(&pprof->inner, LINE_FUNCTION_ID, function);
	protobuf_put_number(&pprof->inner, LINE_NUMBER, line);
	protobuf_put_nested(&pprof->message, PLACE_LINE, &pprof->inner);
}

static void put_location(struct pprof *pprof, size_t index)
{
	const struct summary *summary = pprof->summary;
	const struct summary_location *location = &summary->locations.items[index];
	protobuf_put_number(&pprof->message, PLACE_ID, index + 1);
	if (location->module != NO_INDEX)
		protobuf_put_number(&pprof->message, PLACE_MAPPING_ID,
				    pprof->parts[location->module].id);
	if (!location_marker_name(location->kind))
		protobuf_put_number(&pprof->message, PLACE_ADDRESS, address_of(pprof, location));
	for (size_t i = 0; i < location->frame_count; i++) {
		const struct source_frame *frame =
			&summary->frames.items[location->first_frame + i];
		put_line(pprof, add_string(pprof, frame->function), frame->file, frame->line);
	}
	if (!location->frame_count) {
		uint32_t label = pprof->of_locations.items[pprof->of_locations.starts[index]];
		put_line(pprof, add_string(pprof, pprof->labels.items[label].text), NULL, 0);
	}
	protobuf_put_nested(&pprof->profile, PROFILE_LOCATION, &pprof->message);
}

static void put_text_label(struct pprof *pprof, struct buffer *sample, struct label label)
{
	protobuf_put_number(&pprof->inner, LABEL_KEY, add_string(pprof, label.key));
	protobuf_put_number(&pprof->inner, LABEL_TEXT, add_string(pprof, label.value));
	protobuf_put_nested(sample, SAMPLE_LABEL, &pprof->inner);
}

static void put_id_label(struct pprof *pprof, struct buffer *sample, const char *key, int32_t id)
{
	if (id == -1)
		return;
	protobuf_put_number(&pprof->inner, LABEL_KEY, add_string(pprof, key));
	protobuf_put_number(&pprof->inner, LABEL_NUMBER, (uint64_t)(int64_t)id);
	/* pprof drops a zero that has no unit, and takes the key for a missing one. */
	protobuf_put_number(&pprof->inner, LABEL_UNIT, add_string(pprof, key));
	protobuf_put_nested(sample, SAMPLE_LABEL, &pprof->inner);
}

/* A row's part in a sample. */
struct value {
	uint32_t sample, event;
	uint64_t weight;
	const struct summary_row *row;
};

static void append_location_ids(const struct summary *summary, const struct summary_row *row,
				struct buffer *out)
{
	struct location_list callers = summary->callers.items[row->callers];
	varint_append(out, row->leaf + 1);
	while (callers.count--)
		varint_append(out, callers.items[callers.count] + 1);
}

/* `values` are in the order of their events. Every other event gets a zero, which is one byte. */
static bool put_sample(struct pprof *pprof, const struct value *values, size_t count,
		       struct error *err)
{
	const struct summary *summary = pprof->summary;
	const struct summary_thread *thread = &summary->threads.items[values->row->thread];
	struct buffer *head = &pprof->inner, *labels = &pprof->message, *out = &pprof->profile;
	put_text_label(pprof, labels, (struct label){ "comm", thread->comm });
	put_id_label(pprof, labels, "pid", thread->pid);
	put_id_label(pprof, labels, "tid", thread->tid);
	buffer_append(labels, pprof->user_labels.data, pprof->user_labels.size);

	size_t values_size = summary->events.count - count;
	for (size_t i = 0; i < count; i++)
		values_size += varint_size(values[i].weight);
	append_location_ids(summary, values->row, &pprof->text);
	protobuf_put_nested(head, SAMPLE_LOCATION_IDS, &pprof->text);
	protobuf_put_size(head, SAMPLE_VALUES, values_size);

	protobuf_put_size(out, PROFILE_SAMPLE, head->size + values_size + labels->size);
	protobuf_move(out, head);
	size_t next_event = 0;
	for (size_t i = 0; i < count; i++) {
		if (!gzip_append_zeros(&pprof->gzip, out, values[i].event - next_event, err))
			return false;
		varint_append(out, values[i].weight);
		next_event = values[i].event + 1;
	}
	if (!gzip_append_zeros(&pprof->gzip, out, summary->events.count - next_event, err))
		return false;
	protobuf_move(out, labels);
	return drain(pprof, err);
}

static bool put_sample_for_each_row(struct pprof *pprof, struct error *err)
{
	for (size_t i = 0; i < pprof->summary->rows.count; i++) {
		const struct summary_row *row = &pprof->summary->rows.items[i];
		if (!put_sample(pprof, &(struct value){ 0, row->event, row->weight, row }, 1, err))
			return false;
	}
	return true;
}

/* Gives each row a value. Rows with the same thread and stack get the same sample. */
static bool assign_samples(const struct summary *summary, struct value *values)
{
	struct intern samples = { 0 };
	bool ok = true;
	for (size_t i = 0; ok && i < summary->rows.count; i++) {
		const struct summary_row *row = &summary->rows.items[i];
		uint32_t key[] = { row->thread, row->callers, row->leaf };
		uint32_t sample = intern_add(&samples, key, sizeof key);
		values[i] = (struct value){ sample, row->event, row->weight, row };
		ok = sample != NO_INDEX;
	}
	intern_free(&samples);
	return ok;
}

static int compare_values(const void *left, const void *right)
{
	const struct value *a = left, *b = right;
	uint64_t first = pair_key(a->sample, a->event), second = pair_key(b->sample, b->event);
	return (first > second) - (first < second);
}

static bool put_shared_samples(struct pprof *pprof, struct error *err)
{
	size_t total = pprof->summary->rows.count;
	struct value *values = calloc(total + 1, sizeof *values);
	bool ok = (values && assign_samples(pprof->summary, values)) || FAIL_MEMORY(err);
	if (ok)
		qsort(values, total, sizeof *values, compare_values);
	for (size_t next = 0; ok && next < total;) {
		struct value *first = &values[next++], *last = first;
		for (; next < total && values[next].sample == first->sample; next++) {
			if (values[next].event == last->event)
				last->weight += values[next].weight;
			else
				*++last = values[next];
		}
		ok = put_sample(pprof, first, (size_t)(last - first) + 1, err);
	}
	free(values);
	return ok;
}

static bool put_profile(struct pprof *pprof, struct error *err)
{
	put_header(pprof);
	measure_parts(pprof);
	put_mappings(pprof);
	for (size_t i = 0; i < pprof->summary->locations.count; i++) {
		put_location(pprof, i);
		if (!drain(pprof, err))
			return false;
	}

	for (size_t i = 0; i < pprof->options->label_count; i++)
		put_text_label(pprof, &pprof->user_labels, pprof->options->labels[i]);
	pprof->profile.failed |= pprof->user_labels.failed;
	bool ok = pprof->summary->events.count > MOST_EVENTS_APART
			  ? put_shared_samples(pprof, err)
			  : put_sample_for_each_row(pprof, err);
	return ok && gzip_write(&pprof->gzip, &pprof->profile, err);
}

static bool check_weights(const struct summary *summary, struct error *err)
{
	for (size_t i = 0; i < summary->events.count; i++) {
		const struct summary_event *event = &summary->events.items[i];
		if (event->weight > INT64_MAX) {
			error_set(err, STATUS_UNSUPPORTED, NO_OFFSET,
				  "the periods of %s add up to more than pprof's 63 bits hold",
				  event->name);
			error_hint(err, "choose another event with --event, or use to-folded");
			return false;
		}
	}
	return true;
}

bool pprof_write(const struct summary *summary, const struct pprof_options *options,
		 struct output *out, struct error *err)
{
	struct pprof pprof = {
		.summary = summary,
		.options = options,
		.parts = calloc(summary->modules.count + 1, sizeof *pprof.parts),
	};
	if (!pprof.parts)
		return FAIL_MEMORY(err);
	bool ok = check_weights(summary, err) &&
		  frame_labels_add_locations(&pprof.labels, summary, &pprof.of_locations, err) &&
		  gzip_open(&pprof.gzip, out, err) && put_profile(&pprof, err) &&
		  gzip_finish(&pprof.gzip, err);
	gzip_close(&pprof.gzip);
	buffer_free(&pprof.profile);
	buffer_free(&pprof.message);
	buffer_free(&pprof.inner);
	buffer_free(&pprof.text);
	buffer_free(&pprof.user_labels);
	intern_free(&pprof.strings);
	map_free(&pprof.functions);
	free(pprof.parts);
	frame_labels_free(&pprof.labels);
	location_labels_free(&pprof.of_locations);
	return ok;
}
