#include "convert/annotation/page.h"

#include "base/text.h"
#include "convert/amount.h"
#include "profile/short_name.h"

#include <stdio.h>

enum {
	HOT_FRACTION = 200, /* of the function's total */
	GAP_COLUMNS = 8,    /* between all the cells of a row */
};

void drop_page(struct page *page)
{
	page->out->failed |= page->text.failed || page->scratch.failed;
	buffer_free(&page->text);
	buffer_free(&page->scratch);
}

void leaders_offer(struct leaders *leaders, uint64_t total)
{
	size_t at = ALWAYS_HOT;
	for (; at && leaders->totals[at - 1] < total; at--)
		leaders->totals[at] = leaders->totals[at - 1];
	leaders->totals[at] = total;
}

void page_choose_least(struct page *page, const struct leaders *leaders)
{
	uint64_t least = MIN(page->whole / HOT_FRACTION, leaders->totals[ALWAYS_HOT - 1]);
	page->least = page->layout.shows_all ? 1 : MAX(least, 1);
}

void page_leave_out(struct page *page, struct own_and_total weight)
{
	page->left_out += weight.total != 0;
	page->left_out_self += weight.self;
}

bool spans_add(struct spans *spans, struct span span, uint64_t small_gap)
{
	if (!spans->count || span.first > spans->items[spans->count - 1].last + 1 + small_gap)
		return ARRAY_PUSH(spans, span);
	spans->items[spans->count - 1].last = span.last;
	return true;
}

const char *page_take_text(struct page *page)
{
	const char *text = buffer_text(&page->text);
	page->text.size = 0;
	return text;
}

void page_say(struct page *page, enum tint tint)
{
	text_append_wrapped(page->out, page->layout.style, tint, page_take_text(page));
}

void page_append_name(struct page *page, const char *name, size_t taken)
{
	size_t width = page->layout.style.width;
	name_append_fitted(&page->text, name, width ? width - MIN(taken, width / 2) : SIZE_MAX);
}

static void add_padded(struct text_table *table, enum tint tint, int columns, const char *text)
{
	char padded[64];
	snprintf(padded, sizeof padded, "%*s%s", MAX(columns - (int)text_columns(text), 0), "",
		 text);
	text_table_add(table, tint, padded);
}

void page_start_table(const struct page *page, struct text_table *table, const char *title)
{
	for (int i = 0; i < 4; i++)
		text_table_add_column(table, "", COLUMN_NUMBER);
	text_table_add_column(table, "", COLUMN_REST);
	if (!title)
		return;
	add_padded(table, TINT_BOLD, page->weight_columns, "self");
	add_padded(table, TINT_BOLD, page->weight_columns, "total");
	add_padded(table, TINT_BOLD, SHARE_COLUMNS, "share");
	add_padded(table, TINT_BOLD, page->place_columns, title);
	text_table_add(table, TINT_NONE, "");
}

void page_start_row(const struct page *page, struct text_table *table, struct own_and_total weight,
		    const char *place)
{
	enum tint tint = tint_of_share(weight.total, page->whole);
	add_padded(table, tint_of_share(weight.self, page->whole), page->weight_columns,
		   weight.self ? weight_text(page->event, weight.self).text : "");
	add_padded(table, tint, page->weight_columns,
		   weight.total ? weight_text(page->event, weight.total).text : "");
	add_padded(table, tint, SHARE_COLUMNS,
		   weight.total ? share_of(weight.total, page->whole).text : "");
	add_padded(table, TINT_FAINT, page->place_columns, place);
}

void page_add_gap(const struct page *page, struct text_table *table)
{
	page_start_row(page, table, (struct own_and_total){ 0 }, ELLIPSIS);
	text_table_add(table, TINT_NONE, "");
}

size_t page_room_for_code(const struct page *page)
{
	size_t taken = 2 * (size_t)page->weight_columns + (size_t)page->place_columns +
		       SHARE_COLUMNS + GAP_COLUMNS;
	size_t width = page->layout.style.width;
	return width ? width - MIN(taken, width) : SIZE_MAX;
}

const char *page_module_name(const struct page *page, uint32_t module)
{
	return page->view->annotation->summary->modules.items[module].name;
}
