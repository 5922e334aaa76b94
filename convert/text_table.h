/*
 * text_table: rows for a person to read, lined up and fitted to a terminal.
 *
 * Cells may hold any bytes, and come out as printable text. Running out of memory sticks, and shows
 * in the buffer that the table is written to.
 */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/buffer.h"

struct text_style {
	size_t width; /* in columns; 0 shortens nothing */
	bool has_colour;
};

enum tint {
	TINT_NONE,
	TINT_BOLD,
	TINT_FAINT,
	TINT_RED,
	TINT_YELLOW,
	TINT_GREEN,
};

/* For a share of the whole: large ones stand out. */
enum tint tint_of_share(uint64_t part, uint64_t whole);

/* Appends printable text. */
void text_append_tinted(struct buffer *out, struct text_style style, enum tint tint,
			const char *text);

/* Appends a sentence as lines that fit the width, and a newline. */
void text_append_wrapped(struct buffer *out, struct text_style style, enum tint tint,
			 const char *text);

enum column_kind {
	COLUMN_NUMBER, /* to the right, and never shortened */
	COLUMN_WHOLE,  /* to the left, and never shortened */
	COLUMN_TEXT,   /* to the left. It loses its end if it would take over a quarter of the width
			*/
	COLUMN_NAME,   /* the last, with the room that is left: see name_append_fitted() */
	COLUMN_REST,   /* the same for other text, which loses its end */
};

struct text_column {
	const char *title; /* a table whose titles are all empty has no heading */
	enum column_kind kind;
};

struct text_cell {
	const char *lead; /* stands before the text, as a tree's branches do */
	const char *text;
	enum tint tint;
};

enum {
	MOST_COLUMNS = 12,
};

/* Zeroed is empty. Add the columns, and then the cells, row by row. */
struct text_table {
	struct text_column columns[MOST_COLUMNS];
	size_t column_count;
	ARRAY(struct text_cell) cells;
	struct arena texts;
	struct buffer scratch;
};

/* Also for SCOPED(text_table). */
void drop_text_table(struct text_table *table);

/* Borrows the title. */
void text_table_add_column(struct text_table *table, const char *title, enum column_kind kind);

void text_table_add(struct text_table *table, enum tint tint, const char *text);
void text_table_add_after(struct text_table *table, const char *lead, enum tint tint,
			  const char *text);

void text_table_write(const struct text_table *table, struct text_style style, struct buffer *out);
