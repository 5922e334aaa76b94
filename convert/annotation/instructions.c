#include "base/scoped.h"
#include "base/text.h"
#include "convert/amount.h"
#include "convert/annotation/page.h"
#include "profile/short_name.h"

#include <inttypes.h>
#include <stdio.h>

enum {
	INSTRUCTION_CONTEXT = 5,
	SHORT_INSTRUCTIONS = 60, /* a function of this length is shown whole */
};

static bool choose_instructions(const struct page *page, const struct listed_block *block,
				struct spans *spans)
{
	const struct listed_instruction *all = page->view->listing->instructions.items;
	uint64_t context = page->layout.has_context ? page->layout.context
			   : block->is_host	    ? 1
						    : INSTRUCTION_CONTEXT;
	size_t end = block->first + block->count, own = 0;
	bool has_hot = false;
	for (size_t i = block->first; i < end; i++) {
		own += all[i].is_own;
		has_hot |= all[i].weight.total >= page->least;
	}
	bool is_whole = page->layout.shows_all ||
			(has_hot && !page->layout.has_context && own <= SHORT_INSTRUCTIONS);
	for (size_t i = block->first; i < end; i++) {
		bool is_hot = all[i].weight.total >= page->least;
		uint64_t around = is_hot ? context : 0;
		struct span span = { i - MIN(around, i - block->first), MIN(i + around, end - 1) };
		if (spans->count)
			span.last = MAX(span.last, spans->items[spans->count - 1].last);
		if ((is_hot || (is_whole && all[i].is_own)) &&
		    !spans_add(spans, span, context ? SMALL_GAP : 0))
			return false;
	}
	return true;
}

static bool is_same_line(const struct source_frame *a, const struct source_frame *b)
{
	return b && b->file && a->line == b->line && !strcmp(a->file, b->file);
}

/* It starts at the left edge, so that the instructions stand out and it has room. */
static void write_source_line(struct page *page, const struct source_frame *frame)
{
	struct annotated_source *source = source_set_find(page->view->sources, frame->file);
	const char *text = annotated_source_line(source, frame->line);
	buffer_printf(&page->text, "%s:%" PRIu32, text_base_name(frame->file), frame->line);
	if (frame->function &&
	    !listing_is_of_function(page->view->annotation, frame, &page->scratch)) {
		buffer_append_text(&page->text, " in ");
		page_append_name(page, frame->function, SIZE_MAX);
	}
	if (text && source->file.state != SOURCE_READ)
		buffer_append_text(&page->text, " (newer)");
	if (text)
		buffer_printf(&page->text, "  %s", text + strspn(text, " "));
	if (source)
		source->is_shown = true;
	SCOPED(text_table) struct text_table table = { 0 };
	text_table_add_column(&table, "", COLUMN_REST);
	text_table_add(&table, TINT_GREEN, page_take_text(page));
	text_table_write(&table, page->layout.style, page->out);
}

/* NULL makes the mark of a gap. */
static void write_instruction(struct page *page, const struct listed_instruction *listed)
{
	SCOPED(text_table) struct text_table table = { 0 };
	page_start_table(page, &table, NULL);
	if (listed) {
		char address[24];
		snprintf(address, sizeof address, "%" PRIx64, listed->address);
		page_start_row(page, &table, listed->weight, address);
		/* The name takes the place of an address, which says nothing without it. */
		const char *number = listed->target ? strstr(listed->text, "0x") : NULL;
		bool is_last = number && !strpbrk(number, " ,");
		buffer_append(&page->text, listed->text,
			      is_last ? (size_t)(number - listed->text) : strlen(listed->text));
		if (listed->target) {
			size_t room = page_room_for_code(page);
			buffer_append_text(&page->text, is_last ? "" : " ");
			name_append_fitted(&page->text, listed->target,
					   room - MIN(room, page->text.size));
		}
		text_table_add(&table, listed->is_own ? TINT_NONE : TINT_FAINT,
			       page_take_text(page));
	} else {
		page_add_gap(page, &table);
	}
	text_table_write(&table, page->layout.style, page->out);
}

static void write_block_heading(struct page *page, const struct listed_block *block)
{
	buffer_append_text(page->out, "\n");
	if (block->is_host) {
		buffer_append_text(&page->text, "Inlined into ");
		page_append_name(page, block->name ? block->name : "code without a name",
				 strlen("Inlined into ,"));
		buffer_append_text(&page->text, ", in ");
	}
	buffer_printf(&page->text, "%s, from 0x%" PRIx64 " to 0x%" PRIx64,
		      page_module_name(page, block->module), block->range.start, block->range.end);
	page_say(page, TINT_BOLD);
	if (page->has_titles)
		return;
	SCOPED(text_table) struct text_table table = { 0 };
	page->has_titles = true;
	page_start_table(page, &table, "address");
	text_table_write(&table, page->layout.style, page->out);
}

static void write_block(struct page *page, const struct listed_block *block)
{
	const struct listed_instruction *all = page->view->listing->instructions.items;
	struct spans spans = { 0 };
	size_t next = block->first, end = next + block->count;
	page->out->failed |= !choose_instructions(page, block, &spans);
	if (spans.count)
		write_block_heading(page, block);
	for (size_t i = 0; i < spans.count; i++) {
		if (next < spans.items[i].first)
			write_instruction(page, NULL);
		for (; next < spans.items[i].first; next++)
			page_leave_out(page, all[next].weight);
		for (const struct source_frame *shown = NULL; next <= spans.items[i].last; next++) {
			const struct source_frame *frame = &all[next].source;
			if (frame->file && frame->line && !is_same_line(frame, shown)) {
				write_source_line(page, shown = frame);
			} else if (shown && !(frame->file && frame->line)) {
				text_append_tinted(page->out, page->layout.style, TINT_GREEN,
						   "(no line is known)");
				buffer_append_text(page->out, "\n");
				shown = NULL;
			}
			write_instruction(page, &all[next]);
		}
	}
	if (spans.count && next < end)
		write_instruction(page, NULL);
	for (; next < end; next++)
		page_leave_out(page, all[next].weight);
	free(spans.items);
}

void page_write_instructions(struct page *page)
{
	const struct listing *listing = page->view->listing;
	struct leaders leaders = { 0 };
	uint64_t last = 0;
	for (size_t i = 0; i < listing->instructions.count; i++) {
		leaders_offer(&leaders, listing->instructions.items[i].weight.total);
		last = MAX(last, listing->instructions.items[i].address);
	}
	page_choose_least(page, &leaders);
	page->place_columns = MAX(snprintf(NULL, 0, "%" PRIx64, last), (int)strlen("address"));
	for (size_t i = 0; i < listing->blocks.count; i++)
		write_block(page, &listing->blocks.items[i]);
	if (!listing->unlisted.total)
		return;
	buffer_append_text(page->out, "\n");
	buffer_printf(&page->text, "In code that can't be shown: self %s, total %s.",
		      weight_text(page->event, listing->unlisted.self).text,
		      weight_text(page->event, listing->unlisted.total).text);
	page_say(page, TINT_YELLOW);
}
