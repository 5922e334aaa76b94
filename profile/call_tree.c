#include "profile/call_tree.h"

#include "base/text.h"

#include <stdlib.h>

struct label_range {
	uint32_t first, count; /* no labels yet if `count` is 0 */
};

struct labelling {
	struct call_tree *tree;
	const struct summary *summary;
	struct label_range *of_location;
	ARRAY(uint32_t) labels; /* outermost first */
	struct map by_function[FRAME_TRUNCATED];
	struct buffer text;
};

void call_tree_free(struct call_tree *tree)
{
	free(tree->labels.items);
	free(tree->nodes.items);
	intern_free(&tree->label_keys);
	children_free(&tree->children);
	*tree = (struct call_tree){ .style = tree->style };
}

void call_tree_append_folded(struct buffer *out, const char *text)
{
	size_t start = out->size;
	text_append_printable(out, text, strlen(text));
	for (size_t i = start; i < out->size; i++)
		if (out->data[i] == ';')
			out->data[i] = ':';
}

static void append_text(struct labelling *labelling, const char *text)
{
	if (labelling->tree->style.folded)
		call_tree_append_folded(&labelling->text, text);
	else
		text_append_printable(&labelling->text, text, strlen(text));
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

/* Of what is in `text`. The key is the text, a NUL and the kind. */
static uint32_t finish_label(struct labelling *labelling, enum frame_kind kind)
{
	struct call_tree *tree = labelling->tree;
	struct buffer *text = &labelling->text;
	if (tree->style.folded)
		hide_final_number(text);
	uint32_t length = (uint32_t)text->size;
	buffer_append(text, (uint8_t[]){ 0, tree->style.folded ? 0 : (uint8_t)kind }, 2);
	uint32_t label =
		text->failed ? NO_INDEX : intern_add(&tree->label_keys, text->data, text->size);
	text->size = 0;
	if (label == tree->labels.count &&
	    !ARRAY_PUSH(&tree->labels,
			(struct call_label){ intern_text(&tree->label_keys, label), length, kind }))
		return NO_INDEX;
	return label;
}

static void append_mark(struct labelling *labelling, enum frame_kind kind)
{
	struct call_tree_style style = labelling->tree->style;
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
	struct call_tree_style style = labelling->tree->style;
	bool with_line = style.lines && frame->file;
	struct map *known = &labelling->by_function[kind];
	uint32_t label = with_line ? NO_INDEX : map_get(known, (uintptr_t)frame->function);
	if (label != NO_INDEX)
		return label;

	const char *name = frame->function[0] ? frame->function : "[unknown]";
	append_text(labelling, name + (style.java && name[0] == 'L' && strchr(name, '/')));
	if (with_line) {
		buffer_append_text(&labelling->text, ":");
		append_text(labelling, text_base_name(frame->file));
		buffer_printf(&labelling->text, ":%u", frame->line);
	}
	append_mark(labelling, kind);
	label = finish_label(labelling, kind);
	if (label != NO_INDEX && !with_line && !map_put(known, (uintptr_t)frame->function, label))
		return NO_INDEX;
	return label;
}

static uint32_t label_unnamed(struct labelling *labelling, const struct summary_location *location,
			      enum frame_kind kind)
{
	struct buffer *text = &labelling->text;
	bool mapped = location->module != NO_INDEX;
	const char *name = mapped ? labelling->summary->modules.items[location->module].name : "";
	if (!name[0])
		name = kind == FRAME_TRUNCATED ? "truncated" : "unknown";
	bool bracketed = name[0] == '[' && text_ends_with(name, "]");
	buffer_append_text(text, bracketed ? "" : "[");
	append_text(labelling, name);
	text->size -= bracketed && !text->failed;
	if (labelling->tree->style.addresses && kind != FRAME_TRUNCATED) {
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
	};
	const struct summary_location *location = &labelling->summary->locations.items[index];
	enum frame_kind kind = kinds[location->kind];
	uint32_t count = MAX(location->frame_count, 1);
	labelling->of_location[index] =
		(struct label_range){ (uint32_t)labelling->labels.count, count };
	for (uint32_t i = count; i--;) {
		uint32_t label =
			location->frame_count
				? label_function(labelling,
						 &labelling->summary->frames
							  .items[location->first_frame + i],
						 i + 1 == count ? kind : FRAME_INLINED)
				: label_unnamed(labelling, location, kind);
		if (label == NO_INDEX || !ARRAY_PUSH(&labelling->labels, label))
			return false;
	}
	return true;
}

static uint32_t find_child(struct call_tree *tree, uint32_t parent, uint32_t label)
{
	uint32_t child = children_find(&tree->children, parent, label);
	if (child != NO_INDEX)
		return child;
	child = (uint32_t)tree->nodes.count;
	bool added = child < INT32_MAX &&
		     ARRAY_PUSH(&tree->nodes, (struct call_node){ parent, label }) &&
		     children_add(&tree->children, parent, label, child);
	return added ? child : NO_INDEX;
}

static bool add_stacks(struct labelling *labelling, uint32_t *nodes)
{
	const struct summary *summary = labelling->summary;
	for (size_t i = 0; i < summary->stacks.count; i++) {
		struct stack_node stack = summary->stacks.items[i];
		const struct label_range *range = &labelling->of_location[stack.location];
		if (!range->count && !label_location(labelling, stack.location))
			return false;
		nodes[i] = stack.parent == NO_INDEX ? NO_INDEX : nodes[stack.parent];
		for (size_t j = range->first;
		     j < MIN(range->first + range->count, labelling->labels.count); j++) {
			nodes[i] =
				find_child(labelling->tree, nodes[i], labelling->labels.items[j]);
			if (nodes[i] == NO_INDEX)
				return false;
		}
	}
	return true;
}

uint32_t *call_tree_add(struct call_tree *tree, const struct summary *summary, struct error *err)
{
	struct label_range *ranges = array_new_table(summary->locations.count + 1, sizeof *ranges);
	struct labelling labelling = { tree, summary, ranges };
	uint32_t *nodes = array_new_table(summary->stacks.count + 1, sizeof *nodes);
	if (!nodes || !ranges || !add_stacks(&labelling, nodes)) {
		free(nodes);
		nodes = NULL;
		error_set_no_memory(err);
	}
	free(ranges);
	free(labelling.labels.items);
	for (size_t i = 0; i < COUNT_OF(labelling.by_function); i++)
		map_free(&labelling.by_function[i]);
	buffer_free(&labelling.text);
	return nodes;
}
