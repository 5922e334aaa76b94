#include "convert/text_table.h"

#include "base/scoped.h"
#include "base/text.h"
#include "profile/short_name.h"

enum {
	GAP = 2,
	LEAST_TEXT_COLUMNS = 12,
};

enum tint tint_of_share(uint64_t part, uint64_t whole)
{
	return !part		    ? TINT_FAINT
	       : part >= whole / 10 ? TINT_RED
	       : part >= whole / 50 ? TINT_YELLOW
				    : TINT_NONE;
}

static void append_tinted(struct buffer *out, struct text_style style, enum tint tint,
			  const char *text, size_t length)
{
	static const int codes[] = { [TINT_BOLD] = 1,
				     [TINT_FAINT] = 2,
				     [TINT_RED] = 31,
				     [TINT_YELLOW] = 33,
				     [TINT_GREEN] = 32 };
	bool is_tinted = style.has_colour && tint && length;
	if (is_tinted)
		buffer_printf(out, "\033[%dm", codes[tint]);
	text_append_printable(out, text, length);
	buffer_append_text(out, is_tinted ? "\033[m" : "");
}

void text_append_tinted(struct buffer *out, struct text_style style, enum tint tint,
			const char *text)
{
	append_tinted(out, style, tint, text, strlen(text));
}

void text_append_wrapped(struct buffer *out, struct text_style style, enum tint tint,
			 const char *text)
{
	do {
		size_t length = strcspn(text, " "), columns = text_sized_columns(text, length);
		while (text[length]) {
			size_t word = 1 + strcspn(text + length + 1, " ");
			columns += text_sized_columns(text + length, word);
			if (style.width && columns > style.width)
				break;
			length += word;
		}
		append_tinted(out, style, tint, text, length);
		buffer_append_text(out, "\n");
		text += length + (text[length] != 0);
	} while (*text);
}

void drop_text_table(struct text_table *table)
{
	free(table->cells.items);
	arena_free(&table->texts);
	buffer_free(&table->scratch);
}

void text_table_add_column(struct text_table *table, const char *title, enum column_kind kind)
{
	table->columns[table->column_count++] = (struct text_column){ title, kind };
}

static const char *keep(struct text_table *table, const char *text)
{
	table->scratch.size = 0;
	text_append_printable(&table->scratch, text, strlen(text));
	const char *printable = buffer_text(&table->scratch);
	return *text ? arena_text(&table->texts, printable, strlen(printable)) : "";
}

void text_table_add_after(struct text_table *table, const char *lead, enum tint tint,
			  const char *text)
{
	struct text_cell cell = { .lead = keep(table, lead), .tint = tint };
	cell.text = keep(table, text);
	table->scratch.failed |= !cell.lead || !cell.text || !ARRAY_PUSH(&table->cells, cell);
}

void text_table_add(struct text_table *table, enum tint tint, const char *text)
{
	text_table_add_after(table, "", tint, text);
}

static void append_cut(struct buffer *out, const char *text, size_t room)
{
	size_t length = 0;
	bool fits = text_columns(text) <= room;
	for (size_t columns = 1, letter; !fits && text[length]; length += letter) {
		for (letter = 1; (text[length + letter] & 0xc0) == 0x80;)
			letter++;
		if ((columns += text_sized_columns(text + length, letter)) > room)
			break;
	}
	buffer_append(out, text, fits ? strlen(text) : length);
	buffer_append_text(out, fits ? "" : ELLIPSIS);
}

static void append_row(const struct text_table *table, const struct text_cell *cells,
		       const size_t *widths, struct text_style style, struct buffer *out)
{
	SCOPED(buffer) struct buffer fitted = { 0 };
	size_t blanks = 0; /* they wait for text to follow, so that no line ends in one */
	for (size_t i = 0; i < table->column_count; i++) {
		enum column_kind kind = table->columns[i].kind;
		size_t lead = text_columns(cells[i].lead), room = widths[i] - MIN(lead, widths[i]);
		fitted.size = 0;
		if (kind == COLUMN_NAME)
			name_append_fitted(&fitted, cells[i].text, room);
		else
			append_cut(&fitted, cells[i].text, room);
		const char *text = buffer_text(&fitted);
		size_t spare = room - MIN(text_columns(text), room);
		blanks += kind == COLUMN_NUMBER ? spare : 0;
		if (lead || *text) {
			buffer_printf(out, "%*s", (int)blanks, "");
			text_append_tinted(out, style, TINT_FAINT, cells[i].lead);
			text_append_tinted(out, style, cells[i].tint, text);
			blanks = 0;
		}
		blanks += GAP + (kind == COLUMN_NUMBER ? 0 : spare);
	}
	buffer_append_text(out, "\n");
	out->failed |= fitted.failed;
}

void text_table_write(const struct text_table *table, struct text_style style, struct buffer *out)
{
	size_t count = table->column_count, widths[MOST_COLUMNS] = { 0 }, left = style.width;
	struct text_cell titles[MOST_COLUMNS];
	bool has_heading = false;
	if ((out->failed |= table->scratch.failed))
		return;
	for (size_t i = 0; i < count; i++) {
		titles[i] = (struct text_cell){ "", table->columns[i].title, TINT_BOLD };
		has_heading |= titles[i].text[0] != 0;
		widths[i] = text_columns(titles[i].text);
		for (size_t at = i; at < table->cells.count; at += count) {
			const struct text_cell *cell = &table->cells.items[at];
			size_t columns = text_columns(cell->lead) + text_columns(cell->text);
			widths[i] = MAX(widths[i], columns);
		}
		enum column_kind kind = table->columns[i].kind;
		size_t most = kind == COLUMN_TEXT ? style.width / 4 : left;
		if (style.width && kind != COLUMN_NUMBER && kind != COLUMN_WHOLE)
			widths[i] = MIN(widths[i], MAX(most, LEAST_TEXT_COLUMNS));
		left -= MIN(left, widths[i] + GAP);
	}
	if (has_heading)
		append_row(table, titles, widths, style, out);
	for (size_t at = 0; count && at + count <= table->cells.count; at += count)
		append_row(table, &table->cells.items[at], widths, style, out);
}
