/*
 * folded_text: spells out folded lines, and writes them in order.
 *
 * Workers each spell a piece of the output. Into a pipe, most of their time goes to the kernel,
 * which clears the pages that a piece is written on.
 */
#pragma once

#include "base/output.h"
#include "convert/line_order.h"

struct folded_line {
	struct bytes code;
	size_t common; /* bytes of the code that it shares with the line before */
	uint64_t base_weight, weight;
};

/* All is borrowed. */
struct folded_text_options {
	const struct line_order *order;
	struct bytes prefix; /* of every line */
	bool has_base;
	unsigned jobs;
	struct output *out;
};

struct folded_text;

struct folded_text *folded_text_new(const struct folded_text_options *options, struct error *err);
void folded_text_free(struct folded_text *text); /* accepts NULL */

/* Borrows the line's code until the end. */
MUST_CHECK bool folded_text_add(struct folded_text *text, const struct folded_line *line,
				struct error *err);
MUST_CHECK bool folded_text_finish(struct folded_text *text, struct error *err);
