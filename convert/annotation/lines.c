#include "base/scoped.h"
#include "base/text.h"
#include "convert/annotation/page.h"

#include <inttypes.h>
#include <stdio.h>

enum {
	LINE_CONTEXT = 3,
	INLINED_CONTEXT = 1,
	SHORT_LINES = 30, /* a function of this length is shown whole */
	HOTTEST_LINES = 5,
	DEEP_INDENT = 16,
};

static bool choose_lines(const struct page *page, const struct annotated_part *part,
			 const struct annotated_source *source, struct spans *spans)
{
	bool has_text = annotated_source_line(source, 1);
	uint64_t context = !has_text		      ? 0
			   : page->layout.has_context ? page->layout.context
			   : part->is_inlined	      ? INLINED_CONTEXT
						      : LINE_CONTEXT;
	bool is_short = !part->is_inlined && !page->layout.has_context &&
			part->lines[part->line_count - 1].line - part->lines->line < SHORT_LINES;
	bool is_whole = is_short || page->layout.shows_all;
	uint64_t gap = !has_text ? 0 : is_whole ? UINT32_MAX : context ? SMALL_GAP : 0;
	for (size_t i = 0; i < part->line_count; i++) {
		uint64_t line = part->lines[i].line;
		struct span span = { line, line };
		if (has_text)
			span = (struct span){ line - MIN(context, line - 1),
					      MIN(line + context, source->file.starts.count) };
		if ((is_whole || !part->file || part->lines[i].weight.total >= page->least) &&
		    !spans_add(spans, span, gap))
			return false;
	}
	return true;
}

/* How to move code to the left: by what all lines share, and by half if it is still too deep. */
struct indenting {
	size_t common;
	bool halves;
};

static struct indenting choose_indenting(const struct page *page,
					 const struct annotated_source *source,
					 const struct spans *spans)
{
	size_t least = SIZE_MAX, most = 0, widest = 0;
	for (size_t i = 0; i < spans->count; i++) {
		for (uint64_t line = spans->items[i].first; line <= spans->items[i].last; line++) {
			const char *text = annotated_source_line(source, (uint32_t)line);
			if (!text || !*text)
				continue;
			least = MIN(least, strspn(text, " "));
			most = MAX(most, strspn(text, " "));
			widest = MAX(widest, text_columns(text));
		}
	}
	return (struct indenting){ least, widest && most - least >= DEEP_INDENT &&
						  widest - least > page_room_for_code(page) };
}

static const char *indented(const char *text, struct indenting indenting)
{
	if (!text || !*text)
		return "";
	text += indenting.common;
	return text + (indenting.halves ? strspn(text, " ") / 2 : 0);
}

static void write_part_heading(struct page *page, const struct annotated_part *part,
			       struct annotated_source *source)
{
	buffer_append_text(page->out, "\n");
	if (part->is_inlined) {
		page_append_name(page, part->function, strlen(", inlined at line 1234, in"));
		buffer_append_text(&page->text, ", inlined");
		if (part->call_line)
			buffer_printf(&page->text, " at line %" PRIu32, part->call_line);
		buffer_append_text(&page->text, part->file ? ", from " : "");
	}
	if (part->file)
		source_path_append_tidy(&page->text, source ? source->file.path : part->file);
	else if (!part->is_inlined)
		buffer_append_text(&page->text, part->module == NO_INDEX
							? "In no module"
							: page_module_name(page, part->module));
	bool is_doubtful = source && source->file.state != SOURCE_READ;
	if (is_doubtful)
		buffer_printf(&page->text, ", which %s", source_state_text(source->file.state));
	else if (source && source->name[0] != '/' && source->file.path[0] != '/')
		buffer_append_text(&page->text, " (sought from the current folder)");
	page_say(page,
		 is_doubtful && source_file_was_read(&source->file) ? TINT_YELLOW : TINT_BOLD);
	if (source)
		source->is_shown = true;
}

static void write_spans(struct page *page, const struct annotated_part *part,
			const struct annotated_source *source, const struct spans *spans)
{
	SCOPED(text_table) struct text_table table = { 0 };
	struct indenting indenting = choose_indenting(page, source, spans);
	const struct annotated_line *next = part->lines, *end = next + part->line_count;
	if (spans->count)
		page_start_table(page, &table, page->has_titles ? NULL : "line");
	page->has_titles |= spans->count > 0;
	for (size_t i = 0; i < spans->count; i++) {
		if (i && annotated_source_line(source, 1))
			page_add_gap(page, &table);
		for (uint64_t line = spans->items[i].first; line <= spans->items[i].last; line++) {
			for (; next < end && next->line < line; next++)
				page_leave_out(page, next->weight);
			struct own_and_total weight = { 0 };
			if (next < end && next->line == line)
				weight = next++->weight;
			char number[24];
			snprintf(number, sizeof number, "%" PRIu64, line);
			page_start_row(page, &table, weight, line ? number : "?");
			text_table_add(
				&table, weight.total ? TINT_NONE : TINT_FAINT,
				line ? indented(annotated_source_line(source, (uint32_t)line),
						indenting)
				     : "(no line is known)");
		}
	}
	for (; next < end; next++)
		page_leave_out(page, next->weight);
	text_table_write(&table, page->layout.style, page->out);
}

static void write_part(struct page *page, const struct annotated_part *part)
{
	struct annotated_source *source = source_set_find(page->view->sources, part->file);
	struct spans spans = { 0 };
	if (!part->is_inlined || part->weight.total >= page->least)
		page->out->failed |= !choose_lines(page, part, source, &spans);
	if (spans.count)
		write_part_heading(page, part, source);
	write_spans(page, part, source, &spans);
	free(spans.items);
}

void page_write_lines(struct page *page)
{
	const struct annotation *annotation = page->view->annotation;
	struct leaders leaders = { 0 };
	uint64_t last = 0;
	for (size_t i = 0; i < annotation->lines.count; i++) {
		leaders_offer(&leaders, annotation->lines.items[i].weight.total);
		last = MAX(last, annotation->lines.items[i].line);
	}
	page_choose_least(page, &leaders);
	page->place_columns = MAX(snprintf(NULL, 0, "%" PRIu64, last + LINE_CONTEXT), 4);
	for (size_t i = 0; i < annotation->parts.count; i++)
		write_part(page, &annotation->parts.items[i]);
}

/* By total among its own lines, as those hold all the rest. */
void page_write_hottest(struct page *page)
{
	const struct annotation *annotation = page->view->annotation;
	const struct annotated_line *hottest[HOTTEST_LINES + 1] = { 0 };
	for (size_t i = 0; i < annotation->lines.count; i++) {
		const struct annotated_line *line = &annotation->lines.items[i];
		size_t at = HOTTEST_LINES;
		if (annotation->parts.items[line->part].is_inlined || !line->line)
			continue;
		for (;
		     at && (!hottest[at - 1] || hottest[at - 1]->weight.total < line->weight.total);
		     at--)
			hottest[at] = hottest[at - 1];
		hottest[at] = line;
	}
	if (!hottest[HOTTEST_LINES])
		return;
	SCOPED(text_table) struct text_table table = { 0 };
	page_start_table(page, &table, "line");
	for (size_t i = 0; i < HOTTEST_LINES; i++) {
		const char *file = annotation->parts.items[hottest[i]->part].file;
		const char *text = annotated_source_line(source_set_find(page->view->sources, file),
							 hottest[i]->line);
		char number[16];
		snprintf(number, sizeof number, "%" PRIu32, hottest[i]->line);
		page_start_row(page, &table, hottest[i]->weight, number);
		if (!text || file != annotation->parts.items->file)
			buffer_printf(&page->text, "%s%s", text_base_name(file), text ? ": " : "");
		buffer_append_text(&page->text, text ? text + strspn(text, " ") : "");
		text_table_add(&table, TINT_NONE, page_take_text(page));
	}
	buffer_append_text(page->out, "\n");
	buffer_append_text(&page->text, "Its hottest lines");
	page_say(page, TINT_BOLD);
	text_table_write(&table, page->layout.style, page->out);
}
