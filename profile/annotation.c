#include "profile/annotation.h"

#include <stdlib.h>

void drop_annotation(struct annotation *annotation)
{
	free(annotation->parts.items);
	free(annotation->lines.items);
	frame_labels_free(&annotation->labels);
	location_labels_free(&annotation->frames);
	free(annotation->first);
}

struct own_and_total *annotation_weigh(const struct annotation *annotation, const uint32_t *keys,
				       size_t count)
{
	const struct summary *summary = annotation->summary;
	struct own_and_total *weights = calloc(count + 1, sizeof *weights);
	size_t *seen_in = weights ? calloc(count + 1, sizeof *seen_in) : NULL; /* a row plus one */
	if (!seen_in) {
		free(weights);
		return NULL;
	}
	for (size_t i = 0; i < summary->rows.count; i++) {
		const struct summary_row *row = &summary->rows.items[i];
		if (row->event)
			continue;
		struct location_list callers = summary->callers.items[row->callers];
		uint32_t owner =
			ranking_owner_of(summary, &annotation->labels, &annotation->frames, row);
		for (size_t j = 0; j <= callers.count; j++) {
			uint32_t location = j < callers.count ? callers.items[j] : row->leaf;
			uint32_t end = annotation->frames.starts[location + 1];
			for (uint32_t frame = annotation->first[location]; frame < end; frame++) {
				uint32_t key = keys[frame];
				weights[key].total += seen_in[key] != i + 1 ? row->weight : 0;
				seen_in[key] = i + 1;
				if (frame == owner) {
					weights[key].self += row->weight;
					owner = NO_INDEX; /* a recursion has the frame again */
				}
			}
		}
	}
	free(seen_in);
	return weights;
}

/* Numbers the parts and lines as they come. */
struct divider {
	struct annotation *annotation;
	struct intern parts;
	struct map lines;
	uint32_t *part_keys, *line_keys; /* beside the items of `frames` */
	struct buffer key;
};

static void drop_divider(struct divider *divider)
{
	intern_free(&divider->parts);
	map_free(&divider->lines);
	free(divider->part_keys);
	free(divider->line_keys);
	buffer_free(&divider->key);
}

/* NO_INDEX when memory runs out, as in the next. */
static uint32_t find_part(struct divider *divider, uint32_t label, struct annotated_part part)
{
	struct annotation *annotation = divider->annotation;
	struct buffer *key = &divider->key;
	key->size = 0;
	buffer_append_uint(key, pair_key(label, part.file ? 0 : part.module), 8);
	if (part.file)
		buffer_append(key, part.file, strlen(part.file) + 1);
	uint32_t number =
		key->failed ? NO_INDEX : intern_add(&divider->parts, key->data, key->size);
	if (number >= annotation->parts.count)
		return number != NO_INDEX && ARRAY_PUSH(&annotation->parts, part) ? number
										  : NO_INDEX;
	if (annotation->parts.items[number].call_line != part.call_line)
		annotation->parts.items[number].call_line = 0;
	return number;
}

static uint32_t find_line(struct divider *divider, uint32_t part, uint32_t line)
{
	struct annotation *annotation = divider->annotation;
	uint32_t number = map_get(&divider->lines, pair_key(part, line));
	if (number != NO_INDEX)
		return number;
	number = (uint32_t)annotation->lines.count;
	return part != NO_INDEX && map_put(&divider->lines, pair_key(part, line), number) &&
			       ARRAY_PUSH(&annotation->lines, (struct annotated_line){ part, line })
		       ? number
		       : NO_INDEX;
}

static bool divide_location(struct divider *divider, uint32_t index)
{
	struct annotation *annotation = divider->annotation;
	const struct summary_location *location = &annotation->summary->locations.items[index];
	uint32_t at = annotation->frames.starts[index], end = annotation->frames.starts[index + 1];
	while (at < end && annotation->frames.items[at] != annotation->label)
		at++;
	annotation->first[index] = at;
	for (uint32_t call_line = 0; at < end; at++) {
		const struct source_frame *known = summary_frame_at(
			annotation->summary, location, at - annotation->frames.starts[index]);
		struct source_frame frame =
			known && known->file && known->line ? *known : (struct source_frame){ 0 };
		uint32_t label = annotation->frames.items[at];
		bool is_inlined = label != annotation->label;
		call_line = is_inlined ? call_line : frame.line;
		divider->part_keys[at] = find_part(
			divider, label,
			(struct annotated_part){ annotation->labels.items[label].text, frame.file,
						 location->module, location->kind, is_inlined,
						 is_inlined ? call_line : 0 });
		divider->line_keys[at] = find_line(divider, divider->part_keys[at], frame.line);
		if (divider->line_keys[at] == NO_INDEX)
			return false;
	}
	return true;
}

static bool weigh(const struct divider *divider)
{
	struct annotation *annotation = divider->annotation;
	struct own_and_total *parts =
		annotation_weigh(annotation, divider->part_keys, annotation->parts.count);
	struct own_and_total *lines =
		annotation_weigh(annotation, divider->line_keys, annotation->lines.count);
	bool ok = parts && lines;
	for (size_t i = 0; ok && i < annotation->parts.count; i++) {
		annotation->parts.items[i].weight = parts[i];
		annotation->inlined_self +=
			annotation->parts.items[i].is_inlined ? parts[i].self : 0;
	}
	for (size_t i = 0; ok && i < annotation->lines.count; i++)
		annotation->lines.items[i].weight = lines[i];
	free(parts);
	free(lines);
	return ok;
}

static int by_part_and_line(const void *left, const void *right)
{
	const struct annotated_line *a = left, *b = right;
	return pair_key(a->part, a->line) < pair_key(b->part, b->line) ? -1 : 1;
}

static int own_and_heaviest_first(const void *left, const void *right)
{
	const struct annotated_part *a = left, *b = right;
	if (a->is_inlined != b->is_inlined)
		return a->is_inlined ? 1 : -1;
	if (a->weight.total != b->weight.total)
		return a->weight.total > b->weight.total ? -1 : 1;
	return a->lines < b->lines ? -1 : 1;
}

/* Locations of other events have brought parts and lines without weight. */
static void put_in_order(struct annotation *annotation)
{
	struct annotated_part *parts = annotation->parts.items;
	struct annotated_line *lines = annotation->lines.items;
	size_t kept = 0;
	if (!annotation->lines.count)
		return;
	qsort(lines, annotation->lines.count, sizeof *lines, by_part_and_line);
	for (size_t i = 0; i < annotation->lines.count; i++) {
		struct annotated_part *part = &parts[lines[i].part];
		if (!lines[i].weight.total)
			continue;
		if (!part->line_count++)
			part->lines = &lines[kept];
		lines[kept++] = lines[i];
	}
	annotation->lines.count = kept;

	kept = 0;
	for (size_t i = 0; i < annotation->parts.count; i++)
		if (parts[i].line_count)
			parts[kept++] = parts[i];
	annotation->parts.count = kept;
	qsort(parts, kept, sizeof *parts, own_and_heaviest_first);
	for (uint32_t i = 0; i < kept; i++)
		for (size_t j = 0; j < parts[i].line_count; j++)
			lines[(size_t)(parts[i].lines - lines) + j].part = i;
}

bool annotation_make(struct annotation *annotation, const struct summary *summary,
		     const struct ranked *function, struct error *err)
{
	annotation->summary = summary;
	annotation->function = function;
	annotation->labels.style.joins_kinds = true;
	annotation->labels.style.finds_waiters = summary->events.items[0].holds_waits;
	if (!frame_labels_add_locations(&annotation->labels, summary, &annotation->frames, err))
		return false;
	annotation->label =
		intern_find(&annotation->labels.keys, function->name, strlen(function->name));
	struct divider divider = { annotation };
	bool ok = (annotation->first = calloc(summary->locations.count + 1, sizeof(uint32_t))) &&
		  (divider.part_keys = calloc(annotation->frames.count + 1, sizeof(uint32_t))) &&
		  (divider.line_keys = calloc(annotation->frames.count + 1, sizeof(uint32_t)));
	for (uint32_t i = 0; ok && i < summary->locations.count; i++)
		ok = divide_location(&divider, i);
	ok = ok && weigh(&divider);
	drop_divider(&divider);
	if (ok)
		put_in_order(annotation);
	return ok || FAIL_MEMORY(err);
}
