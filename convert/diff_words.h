/* diff_words: the figures and sentences of a comparison, which all of its forms share. */
#pragma once

#include "convert/amount.h"
#include "convert/diff.h"

struct diff_figures {
	struct amount before, after, change, margin;
	struct amount relative; /* the change as a percentage of `before`; "new" or "gone" */
};

/* `row` is NULL for the total. */
struct diff_figures diff_figures_of(const struct diff *diff, const struct compared *row);

/* Appends text from a recording or a command line, so that it stays text in the form at hand. */
typedef void diff_quote(struct buffer *out, const char *text);

/* For the forms that need only printable text. */
void diff_quote_plainly(struct buffer *out, const char *text);

/* Each of these appends one paragraph without a newline, or nothing if there is nothing to say. */
typedef void diff_paragraph(const struct diff *diff, diff_quote *quote, struct buffer *out);

diff_paragraph diff_say_subject;
diff_paragraph diff_say_base_files;
diff_paragraph diff_say_new_files;
diff_paragraph diff_say_rest; /* of the rows, past the limit */
diff_paragraph diff_say_verdict;

/* What a reader must know before trusting the verdict. NULL-terminated. */
extern diff_paragraph *const diff_caveats[];
