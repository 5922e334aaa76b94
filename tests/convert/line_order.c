#include "convert/line_order.h"

#include <criterion/criterion.h>
#include <stdio.h>

enum {
	MOST_LABELS = 3,
};

struct line {
	char text[64];
	uint8_t code[4 * MOST_LABELS + LINE_CODE_SLACK];
};

static struct line line_of(const struct line_order *order, const struct frame_labels *labels,
			   uint64_t seed)
{
	struct line line = { 0 };
	uint8_t *code = line.code;
	for (size_t left = 1 + hash_u64(seed) % MOST_LABELS, used = 0; left--;) {
		/* Mostly the first few, so that lines often start alike. */
		uint64_t pick = hash_u64(seed * 8 + left);
		uint32_t label = (uint32_t)((pick >> 8) % (pick % 4 ? 12 : labels->count));
		used += (size_t)snprintf(line.text + used, sizeof line.text - used, "%s%s",
					 labels->items[label].text, left ? ";" : "");
		uint8_t *next = line_order_put(order, code, label, !left);
		cr_assert_eq((const char *)line_order_text(order, code)->data,
			     labels->items[label].text);
		code = next;
	}
	return line;
}

static int sign(int number)
{
	return (number > 0) - (number < 0);
}

static void check_order(size_t label_count, unsigned width)
{
	static const char *const awkward[] = { "a",   "a2", "a::b", "a:", "a<",	 "a b",
					       "a2x", "b",  "a22",  "ab", "a:<", "\xc3\xa9" };
	struct frame_labels labels = { .style.folded = true };
	struct buffer text = { 0 };
	for (size_t i = 0; i < label_count; i++) {
		buffer_append_text(&text, awkward[i % COUNT_OF(awkward)]);
		if (i >= COUNT_OF(awkward))
			buffer_printf(&text, "%zx", i);
		cr_assert_neq(frame_labels_add(&labels, &text, FRAME_USER), NO_INDEX);
	}
	struct line_order order;
	cr_assert(line_order_init(&order, &labels));
	cr_expect_eq(order.width, width);
	for (uint64_t seed = 1; seed < 10000; seed += 2) {
		struct line a = line_of(&order, &labels, seed),
			    b = line_of(&order, &labels, seed + 1);
		if (sign(strcmp(a.text, b.text)) != sign(memcmp(a.code, b.code, sizeof a.code)))
			cr_assert_fail("%s and %s", a.text, b.text);
	}
	line_order_free(&order);
	frame_labels_free(&labels);
	buffer_free(&text);
}

Test(line_order, codes_sort_as_their_lines_at_every_width)
{
	check_order(12, 1);
	check_order(128, 1);
	check_order(129, 2);
	check_order(40000, 3);
}
