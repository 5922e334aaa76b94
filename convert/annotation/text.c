#include "base/text.h"
#include "base/scoped.h"
#include "convert/amount.h"
#include "convert/annotation/page.h"

enum {
	ROWS_ON_A_SCREEN = 20, /* more get a list of the hottest lines first */
	DURATION_COLUMNS = 7,
};

static void append_weight(struct page *page, const char *title, uint64_t weight)
{
	buffer_printf(&page->text, "%s %s (%s)", title, weight_text(page->event, weight).text,
		      share_of(weight, page->event->weight).text);
}

static void write_heading(struct page *page)
{
	const struct annotation *annotation = page->view->annotation;
	page_append_name(page, annotation->function->name, 0);
	page_say(page, TINT_BOLD);
	buffer_printf(&page->text, "%s: ", page->event->name);
	append_weight(page, "self", annotation->function->self);
	if (annotation->inlined_self)
		append_weight(page, ", inlined code", annotation->inlined_self);
	append_weight(page, ", total", annotation->function->total);
	page_say(page, TINT_NONE);
	buffer_append_text(&page->text, "The shares below are of that total.");
	if (page->view->listing)
		buffer_printf(
			&page->text, " A sample usually falls just after the slow instruction%s.",
			strstr(page->event->name, "faults") ? ", but a page fault is exact" : "");
	page_say(page, TINT_FAINT);
}

/* C compilers name a function's cold part and its clones "work.cold" and "work.isra.0". */
static void write_relatives(struct page *page)
{
	static const char *const kinds[] = { ".cold", ".part.", ".isra.", ".constprop." };
	const struct ranking *functions = page->view->functions;
	const char *name = page->view->annotation->function->name;
	for (size_t i = 0; i < functions->count; i++) {
		const struct ranked *other = &functions->items[i];
		bool is_related = false;
		for (size_t j = 0; j < COUNT_OF(kinds) && text_starts_with(other->name, name); j++)
			is_related |= text_starts_with(other->name + strlen(name), kinds[j]);
		if (!is_related)
			continue;
		buffer_printf(&page->text,
			      "%s was split from it, and is annotated apart:", other->name);
		append_weight(page, " total", other->total);
		page_say(page, TINT_NONE);
	}
}

static void write_footer(struct page *page)
{
	if (!page->left_out)
		return;
	buffer_append_text(page->out, "\n");
	buffer_printf(&page->text, "Left out: %s cold %s%s, with %s as self. --all shows %s.",
		      count_of(page->left_out).text, page->view->listing ? "instruction" : "line",
		      page->left_out > 1 ? "s" : "",
		      share_of(page->left_out_self, page->whole).text,
		      page->left_out > 1 ? "them" : "it");
	page_say(page, TINT_FAINT);
}

void annotation_write_text(const struct annotation_view *view, struct annotation_layout layout,
			   struct buffer *out)
{
	SCOPED(buffer) struct buffer body = { 0 };
	SCOPED(page)
	struct page page = { view, layout, view->annotation->summary->events.items,
			     view->annotation->function->total, .out = &body };
	page.weight_columns =
		page.event->counts_nanoseconds
			? DURATION_COLUMNS
			: (int)MAX(strlen(count_of(page.whole).text), strlen("total"));
	if (view->listing)
		page_write_instructions(&page);
	else
		page_write_lines(&page);
	write_footer(&page);

	size_t rows = 0;
	for (size_t i = 0; i < body.size; i++)
		rows += body.data[i] == '\n';
	page.out = out;
	write_heading(&page);
	write_relatives(&page);
	if (!view->listing && rows > ROWS_ON_A_SCREEN)
		page_write_hottest(&page);
	buffer_append(out, body.data, body.size);
	out->failed |= body.failed;
}
