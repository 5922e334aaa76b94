/* page: what the text of lines and that of instructions share. Private to this folder. */
#pragma once

#include "convert/annotation_view.h"

enum {
	ALWAYS_HOT = 10, /* the heaviest rows, whatever their share */
	SMALL_GAP = 2,	 /* is filled, as its mark would take a row too */
	SHARE_COLUMNS = 6,
};

/* Running out of memory sticks in the buffers. */
struct page {
	const struct annotation_view *view;
	struct annotation_layout layout;
	const struct summary_event *event;
	uint64_t whole; /* the function's total */
	uint64_t least; /* the total from which a row is hot */
	int weight_columns, place_columns;
	bool has_titles; /* only the first table has them, and the others line up with it */
	size_t left_out;
	uint64_t left_out_self;
	struct buffer text; /* a cell or a sentence in the making */
	struct buffer scratch;
	struct buffer *out;
};

/* Also for SCOPED(page). */
void drop_page(struct page *page);

void page_write_lines(struct page *page);
void page_write_hottest(struct page *page); /* after the lines, but it may stand before them */
void page_write_instructions(struct page *page);

/* Choosing rows. */

/* The largest totals so far, the largest first. */
struct leaders {
	uint64_t totals[ALWAYS_HOT + 1];
};

void leaders_offer(struct leaders *leaders, uint64_t total);
void page_choose_least(struct page *page, const struct leaders *leaders);
void page_leave_out(struct page *page, struct own_and_total weight);

struct span {
	uint64_t first, last;
};

struct spans {
	ARRAY(struct span);
};

/* They come in order. One that is within `small_gap` of the last is joined to it. */
MUST_CHECK bool spans_add(struct spans *spans, struct span span, uint64_t small_gap);

/* Writing them. The first two empty `text`. */

const char *page_take_text(struct page *page);
void page_say(struct page *page, enum tint tint);

/* To `text`, for a line on which other words take `taken` columns. */
void page_append_name(struct page *page, const char *name, size_t taken);

/* Of self, total, share, place and code. A `title` is that of the place; NULL gives no titles. */
void page_start_table(const struct page *page, struct text_table *table, const char *title);

/* All cells of a row but the last. */
void page_start_row(const struct page *page, struct text_table *table, struct own_and_total weight,
		    const char *place);
void page_add_gap(const struct page *page, struct text_table *table);

/* The columns of the last cell. */
size_t page_room_for_code(const struct page *page);

const char *page_module_name(const struct page *page, uint32_t module);
