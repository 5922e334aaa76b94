/* diff_markdown: a comparison for a pull request, in GitHub's Markdown. */
#include "base/scoped.h"
#include "base/text.h"
#include "convert/diff_words.h"
#include "profile/short_name.h"

enum {
	MOST_NAME_COLUMNS = 80,
};

static void append_repeated(struct buffer *out, char letter, size_t count)
{
	while (count--)
		buffer_append(out, &letter, 1);
}

/* In a code span nothing is markup, a link or a mention. Its fence is longer than any within. */
static void quote_as_code(struct buffer *out, const char *text)
{
	size_t ticks = 0;
	for (const char *at = text; (at = strchr(at, '`')); at += strspn(at, "`"))
		ticks = MAX(ticks, strspn(at, "`"));
	bool is_padded = ticks || !*text;
	append_repeated(out, '`', ticks + 1);
	append_repeated(out, ' ', is_padded);
	text_append_printable(out, text, strlen(text));
	append_repeated(out, ' ', is_padded);
	append_repeated(out, '`', ticks + 1);
}

/* A pipe ends a cell even in a code span, unless an odd number of backslashes is before it. */
static void append_name_cell(struct buffer *out, const char *name)
{
	SCOPED(buffer) struct buffer fitted = { 0 };
	SCOPED(buffer) struct buffer escaped = { 0 };
	name_append_fitted(&fitted, name, MOST_NAME_COLUMNS);
	size_t backslashes = 0;
	for (const char *at = buffer_text(&fitted); *at; at++) {
		append_repeated(&escaped, '\\', *at == '|' ? backslashes + 1 : 0);
		backslashes = *at == '\\' ? backslashes + 1 : 0;
		buffer_append(&escaped, at, 1);
	}
	quote_as_code(out, buffer_text(&escaped));
	out->failed |= fitted.failed || escaped.failed;
}

/* `row` is NULL for the total. */
static void append_row(const struct diff *diff, const struct compared *row, struct buffer *out)
{
	const struct change *change = row ? row->change : &diff->comparison->total;
	struct diff_figures figures = diff_figures_of(diff, row);
	const char *bold = change->is_significant ? "**" : "";
	buffer_append_text(out, row ? "| " : "| **total**");
	if (row)
		append_name_cell(out, row->name);
	buffer_printf(out, " | %s | %s | %s%s%s | %s | %s | %s%s |\n", figures.before.text,
		      figures.after.text, bold, figures.change.text, bold, figures.margin.text,
		      figures.relative.text,
		      diff_change_fails(diff, change) ? "**yes, above the limit**"
		      : change->is_significant	      ? "yes"
						      : "no",
		      row && row->doubt ? "; may only have moved" : "");
}

static void append_paragraph(const struct diff *diff, diff_paragraph *say, const char *lead,
			     const char *end, struct buffer *out)
{
	SCOPED(buffer) struct buffer text = { 0 };
	say(diff, quote_as_code, &text);
	if (text.size)
		buffer_printf(out, "%s%s%s", lead, buffer_text(&text), end);
	out->failed |= text.failed;
}

void diff_append_markdown(const struct diff *diff, struct buffer *out)
{
	append_paragraph(diff, diff_say_verdict, "**", "**\n\n", out);
	for (diff_paragraph *const *say = diff_caveats; *say; say++)
		append_paragraph(diff, *say, "Note: ", "\n\n", out);
	buffer_append_text(out, "| function | before | after | change | noise | % | significant |\n"
				"| --- | ---: | ---: | ---: | ---: | ---: | --- |\n");
	append_row(diff, NULL, out);
	for (size_t i = 0; i < diff_row_count(diff); i++)
		append_row(diff, &diff->comparison->rows.items[i], out);
	append_paragraph(diff, diff_say_rest, "\n", "\n", out);
	append_paragraph(diff, diff_say_subject, "\n",
			 ". A change is significant if it is beyond the noise, at 95% for all rows "
			 "together.\n",
			 out);
	append_paragraph(diff, diff_say_base_files, "\n- ", "\n", out);
	append_paragraph(diff, diff_say_new_files, "- ", "\n", out);
}
