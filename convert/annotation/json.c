#include "base/json.h"
#include "convert/annotation_view.h"

static void put_optional(struct buffer *out, const char *key, const char *text)
{
	if (text)
		json_put_text(out, key, text);
	else
		json_put_null(out, key);
}

static void put_weight(struct buffer *out, struct own_and_total weight)
{
	json_put_uint(out, "self", weight.self);
	json_put_uint(out, "total", weight.total);
}

static void put_lines(const struct annotation_view *view, const struct annotated_part *part,
		      struct buffer *out)
{
	const struct annotated_source *source = source_set_find(view->sources, part->file);
	for (size_t i = 0; i < part->line_count; i++) {
		json_open_object(out, NULL);
		put_optional(out, "file", part->file);
		json_put_uint(out, "line", part->lines[i].line);
		put_weight(out, part->lines[i].weight);
		json_put_text(out, "function", part->function);
		json_put_bool(out, "inlined", part->is_inlined);
		put_optional(out, "text", annotated_source_line(source, part->lines[i].line));
		json_close_object(out);
	}
}

static void put_instructions(const struct annotation_view *view, const struct listed_block *block,
			     struct buffer *out)
{
	for (size_t i = block->first; i < block->first + block->count; i++) {
		const struct listed_instruction *listed = &view->listing->instructions.items[i];
		if (!listed->is_own)
			continue;
		json_open_object(out, NULL);
		json_put_text(out, "module",
			      view->annotation->summary->modules.items[block->module].path);
		json_put_address(out, "address", listed->address);
		json_put_text(out, "text", listed->text);
		put_optional(out, "target", listed->target);
		put_optional(out, "file", listed->source.line ? listed->source.file : NULL);
		json_put_uint(out, "line", listed->source.file ? listed->source.line : 0);
		put_weight(out, listed->weight);
		json_close_object(out);
	}
}

void annotation_write_json(const struct annotation_view *view, struct buffer *out)
{
	const struct annotation *annotation = view->annotation;
	json_open_object(out, NULL);
	json_put_text(out, "function", annotation->function->name);
	json_open_array(out, "lines");
	for (size_t i = 0; i < annotation->parts.count; i++)
		put_lines(view, &annotation->parts.items[i], out);
	json_close_array(out);
	json_put_text(out, "event", annotation->summary->events.items[0].name);
	json_put_uint(out, "event_total", annotation->summary->events.items[0].weight);
	put_weight(out, (struct own_and_total){ annotation->function->self,
						annotation->function->total });

	json_open_array(out, "files");
	for (size_t i = 0; i < view->sources->count; i++) {
		struct annotated_source *source = &view->sources->items[i];
		source->is_shown = true;
		json_open_object(out, NULL);
		json_put_text(out, "file", source->name);
		json_put_text(out, "path", source->file.path);
		json_put_text(out, "state", source_state_word(source->file.state));
		json_close_object(out);
	}
	json_close_array(out);

	if (view->listing) {
		json_open_array(out, "instructions");
		for (size_t i = 0; i < view->listing->blocks.count; i++)
			put_instructions(view, &view->listing->blocks.items[i], out);
		json_close_array(out);
		json_open_object(out, "without_instructions");
		put_weight(out, view->listing->unlisted);
		json_close_object(out);
	}
	json_close_object(out);
	buffer_append_text(out, "\n");
}

void annotation_write_empty(const char *function, bool as_json, struct buffer *out)
{
	if (!as_json) {
		buffer_append_text(out, "No samples.\n");
		return;
	}
	json_open_object(out, NULL);
	json_put_text(out, "function", function);
	json_put_literal(out, "lines", "[]");
	json_close_object(out);
	buffer_append_text(out, "\n");
}
