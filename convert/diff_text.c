/* diff_text: a comparison for a terminal. */
#include "base/scoped.h"
#include "convert/diff_words.h"

#include <stdio.h>

static void append_paragraph(const struct diff *diff, diff_paragraph *say, enum tint tint,
			     struct text_style style, struct buffer *out)
{
	SCOPED(buffer) struct buffer text = { 0 };
	say(diff, diff_quote_plainly, &text);
	if (text.size)
		text_append_wrapped(out, style, tint, buffer_text(&text));
	out->failed |= text.failed;
}

/* `row` is NULL for the total. */
static void add_row(const struct diff *diff, const struct compared *row, struct text_table *table)
{
	const struct change *change = row ? row->change : &diff->comparison->total;
	struct diff_figures figures = diff_figures_of(diff, row);
	enum tint tint = !change->is_significant   ? TINT_FAINT
			 : change_size(change) > 0 ? TINT_RED
						   : TINT_GREEN;
	char marks[3];
	snprintf(marks, sizeof marks, "%s%s",
		 diff_change_fails(diff, change) ? "!"
		 : change->is_significant	 ? "*"
						 : "",
		 row && row->doubt ? "?" : "");
	text_table_add(table, TINT_NONE, figures.before.text);
	text_table_add(table, TINT_NONE, figures.after.text);
	text_table_add(table, tint, figures.change.text);
	text_table_add(table, TINT_FAINT, figures.margin.text);
	text_table_add(table, tint, figures.relative.text);
	text_table_add(table, tint, marks);
	text_table_add(table, row ? TINT_NONE : TINT_BOLD, row ? row->name : "(total)");
}

static void append_table(const struct diff *diff, struct text_style style, struct buffer *out)
{
	static const char *const titles[] = { "before", "after", "change", "noise", "%" };
	SCOPED(text_table) struct text_table table = { 0 };
	for (size_t i = 0; i < COUNT_OF(titles); i++)
		text_table_add_column(&table, titles[i], COLUMN_NUMBER);
	text_table_add_column(&table, "", COLUMN_TEXT);
	text_table_add_column(&table, "function", COLUMN_NAME);
	add_row(diff, NULL, &table);
	for (size_t i = 0; i < diff_row_count(diff); i++)
		add_row(diff, &diff->comparison->rows.items[i], &table);
	text_table_write(&table, style, out);
}

static void say_legend(const struct diff *diff, diff_quote *quote, struct buffer *out)
{
	(void)quote;
	bool has_doubts = false;
	for (size_t i = 0; i < diff_row_count(diff); i++)
		has_doubts |= diff->comparison->rows.items[i].doubt != DOUBT_NONE;
	buffer_printf(out, "* significant, at 95%% confidence%s%s",
		      diff_fails(diff) ? "; ! also above the limit" : "",
		      has_doubts ? "; ? may only have moved" : "");
}

void diff_append_text(const struct diff *diff, struct text_style style, struct buffer *out)
{
	append_paragraph(diff, diff_say_subject, TINT_BOLD, style, out);
	append_paragraph(diff, diff_say_base_files, TINT_NONE, style, out);
	append_paragraph(diff, diff_say_new_files, TINT_NONE, style, out);
	buffer_append_text(out, "\n");
	append_table(diff, style, out);
	append_paragraph(diff, diff_say_rest, TINT_FAINT, style, out);
	append_paragraph(diff, say_legend, TINT_FAINT, style, out);
	buffer_append_text(out, "\n");
	for (diff_paragraph *const *say = diff_caveats; *say; say++)
		append_paragraph(diff, *say, TINT_YELLOW, style, out);
	append_paragraph(diff, diff_say_verdict, TINT_BOLD, style, out);
}
