#include "profile/frame_labels.h"

#include "base/pointer_cache.h"
#include "base/text.h"
#include "profile/waiters.h"

#include <stdlib.h>

enum {
	FEWEST_TO_PREFETCH = 1 << 15, /* labels; the table of fewer stays in the cache */
};

struct labelling {
	struct frame_labels *labels;
	const struct summary *summary;
	struct location_labels *of_locations;
	struct pointer_cache by_function; /* to a label and the kind of its frame */
	struct buffer text;
};

void frame_labels_free(struct frame_labels *labels)
{
	free(labels->items);
	intern_free(&labels->keys);
}

void location_labels_free(struct location_labels *of_locations)
{
	free(of_locations->starts);
	free(of_locations->items);
}

void label_append_folded(struct buffer *out, const char *text)
{
	size_t start = out->size;
	text_append_printable(out, text, strlen(text));
	for (size_t i = start; i < out->size; i++)
		if (out->data[i] == ';')
			out->data[i] = ':';
}

static void append_name(struct buffer *out, const char *text, bool folded)
{
	if (folded)
		label_append_folded(out, text);
	else
		text_append_printable(out, text, strlen(text));
}

static void append_text(struct labelling *labelling, const char *text)
{
	append_name(&labelling->text, text, labelling->labels->style.folded);
}

/* The label of a frame without a name, up to its closing bracket. */
static void open_unnamed(struct buffer *out, const char *module, uint64_t function_address,
			 bool folded)
{
	bool bracketed = module[0] == '[' && text_ends_with(module, "]");
	buffer_append_text(out, bracketed ? "" : "[");
	append_name(out, module, folded);
	out->size -= bracketed && !out->failed;
	if (function_address) {
		buffer_append_text(out, "+0x");
		buffer_append_hex(out, function_address);
	}
}

void label_append_unnamed(struct buffer *out, const char *module, uint64_t function_address)
{
	open_unnamed(out, module, function_address, false);
	buffer_append_text(out, "]");
}

static const char *function_name(const struct source_frame *frame)
{
	return frame->function[0] ? frame->function : "[unknown]";
}

static const char *unnamed_in(enum location_kind kind, const char *module)
{
	const char *marker = location_marker_name(kind);
	return module[0] ? module : marker ? marker : "unknown";
}

void label_append_plain(struct buffer *out, const struct source_frame *frame,
			enum location_kind kind, const char *module, uint64_t function_address)
{
	if (frame)
		append_name(out, function_name(frame), false);
	else
		label_append_unnamed(out, unnamed_in(kind, module), function_address);
}

/* flamegraph.pl would read "worker 3 100" as a change from 3 to 100. */
static void hide_final_number(struct buffer *text)
{
	size_t end = text->size;
	while (end && text->data[end - 1] == ' ')
		end--;
	size_t at = end;
	while (at && (text->data[at - 1] == '.' ||
		      (text->data[at - 1] >= '0' && text->data[at - 1] <= '9')))
		at--;
	if (at && at < end && text->data[at - 1] == ' ' && text->data[at] != '.')
		text->data[at - 1] = '_';
}

/* The key is the text, and then a NUL and the kind where that matters. */
uint32_t frame_labels_add(struct frame_labels *labels, struct buffer *text, enum frame_kind kind)
{
	uint32_t length = (uint32_t)text->size;
	buffer_append(text, (uint8_t[]){ 0, (uint8_t)kind },
		      labels->style.folded || labels->style.joins_kinds ? 0 : 2);
	uint32_t label =
		text->failed ? NO_INDEX : intern_add(&labels->keys, text->data, text->size);
	text->size = 0;
	if (label == labels->count &&
	    !ARRAY_PUSH(labels,
			(struct frame_label){ intern_text(&labels->keys, label), length, kind }))
		return NO_INDEX;
	return label;
}

static uint32_t finish_label(struct labelling *labelling, enum frame_kind kind)
{
	if (labelling->labels->style.folded)
		hide_final_number(&labelling->text);
	return frame_labels_add(labelling->labels, &labelling->text, kind);
}

static void append_mark(struct labelling *labelling, enum frame_kind kind)
{
	struct label_style style = labelling->labels->style;
	if (kind == FRAME_KERNEL && style.mark_kernel)
		buffer_append_text(&labelling->text, "_[k]");
	else if (kind == FRAME_JIT && style.mark_jit)
		buffer_append_text(&labelling->text, "_[j]");
	else if (kind == FRAME_INLINED && style.mark_inlined)
		buffer_append_text(&labelling->text, "_[i]");
}

static uint32_t label_function(struct labelling *labelling, const struct source_frame *frame,
			       enum frame_kind kind)
{
	struct label_style style = labelling->labels->style;
	bool with_line = style.lines && frame->file;
	struct pointer_slot *known = pointer_cache_slot(&labelling->by_function, frame->function);
	if (!with_line && known->key == frame->function && (uint32_t)known->number == kind)
		return (uint32_t)(known->number >> 32);

	const char *name = function_name(frame);
	append_text(labelling, name + (style.java && name[0] == 'L' && strchr(name, '/')));
	if (with_line) {
		buffer_append_text(&labelling->text, ":");
		append_text(labelling, text_base_name(frame->file));
		buffer_printf(&labelling->text, ":%u", frame->line);
	}
	append_mark(labelling, kind);
	uint32_t label = finish_label(labelling, kind);
	if (!with_line)
		*known = (struct pointer_slot){ frame->function, .number = pair_key(label, kind) };
	return label;
}

static uint32_t label_unnamed(struct labelling *labelling, const struct summary_location *location,
			      enum frame_kind kind)
{
	struct buffer *text = &labelling->text;
	bool mapped = location->module != NO_INDEX;
	const char *marker = location_marker_name(location->kind);
	const char *name = mapped ? labelling->summary->modules.items[location->module].name : "";
	open_unnamed(text, unnamed_in(location->kind, name), location->function_address,
		     labelling->labels->style.folded);
	if (labelling->labels->style.addresses && !marker) {
		/* An offset in a file is the same in every process. */
		buffer_append_text(text, " <");
		buffer_append_hex(text, kind == FRAME_USER ? location->offset + location->is_caller
							   : location->address);
		buffer_append_text(text, ">");
	}
	buffer_append_text(text, "]");
	if (mapped)
		append_mark(labelling, kind);
	return finish_label(labelling, kind);
}

static bool label_location(struct labelling *labelling, uint32_t index)
{
	static const enum frame_kind kinds[] = {
		[LOCATION_USER] = FRAME_USER,
		[LOCATION_KERNEL] = FRAME_KERNEL,
		[LOCATION_JIT] = FRAME_JIT,
		[LOCATION_TRUNCATED] = FRAME_TRUNCATED,
		[LOCATION_NO_STACK] = FRAME_TRUNCATED,
		[LOCATION_UNKNOWN_STATE] = FRAME_TRUNCATED,
		[LOCATION_BLOCKED] = FRAME_BLOCKED,
		[LOCATION_PREEMPTED] = FRAME_PREEMPTED,
		[LOCATION_THREAD] = FRAME_THREAD,
	};
	const struct summary_location *location = &labelling->summary->locations.items[index];
	enum frame_kind kind = kinds[location->kind];
	uint32_t count = MAX(location->frame_count, 1);
	for (uint32_t i = count; i--;) {
		uint32_t label =
			location->frame_count
				? label_function(labelling,
						 &labelling->summary->frames
							  .items[location->first_frame + i],
						 i + 1 == count && !location->is_all_inlined
							 ? kind
							 : FRAME_INLINED)
				: label_unnamed(labelling, location, kind);
		if (label == NO_INDEX || !ARRAY_PUSH(labelling->of_locations, label))
			return false;
		struct frame_label *made = &labelling->labels->items[label];
		if (labelling->labels->style.finds_waiters)
			made->only_waits |=
				frame_only_waits(labelling->summary, location, made->text);
	}
	return true;
}

/* The name of the function at `index`, or "". */
static const char *function_at(const struct summary *summary, size_t index)
{
	const struct summary_location *locations = summary->locations.items;
	return index < summary->locations.count && locations[index].frame_count
		       ? summary->frames.items[locations[index].first_frame].function
		       : "";
}

/* A function's folded label is nearly always its name as it is. */
static void prefetch_labels(const struct labelling *labelling, size_t index)
{
	const char *name = function_at(labelling->summary, index + PREFETCH_DISTANCE);
	__builtin_prefetch(function_at(labelling->summary, index + 2 * PREFETCH_DISTANCE));
	intern_prefetch(&labelling->labels->keys, name, strlen(name));
}

bool frame_labels_add_locations(struct frame_labels *labels, const struct summary *summary,
				struct location_labels *of_locations, struct error *err)
{
	struct labelling labelling = { labels, summary, of_locations,
				       pointer_cache_for(summary->frames.count) };
	of_locations->starts = array_new_table(summary->locations.count + 1, sizeof(uint32_t));
	bool ok = of_locations->starts && labelling.by_function.slots;
	for (uint32_t i = 0; ok && i < summary->locations.count; i++) {
		if (labels->count > FEWEST_TO_PREFETCH)
			prefetch_labels(&labelling, i);
		ok = label_location(&labelling, i) && of_locations->count <= UINT32_MAX;
		of_locations->starts[i + 1] = (uint32_t)of_locations->count;
	}
	free(labelling.by_function.slots);
	buffer_free(&labelling.text);
	return ok || FAIL_MEMORY(err);
}
