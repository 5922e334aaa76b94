/*
 * line_order: short codes for folded lines, which sort as the lines do.
 *
 * A label stands in a line in one of two forms: "a;" before another, and "a" at the end. They need
 * not be neighbours, as the order is "a", "a2;x", "a::b", "a;x". So each form has a rank of its
 * own, and a line's code is the ranks of its labels, as big-endian numbers of one width.
 */
#pragma once

#include "profile/frame_labels.h"

struct line_order {
	unsigned width;	     /* bytes of a rank */
	uint32_t *ranks;     /* at 2 * label for the end of a line, and after that for elsewhere */
	struct bytes *texts; /* by rank */
};

/* No label may hold a semicolon. False when memory runs out; free it then too. */
MUST_CHECK bool line_order_init(struct line_order *order, const struct frame_labels *labels);
void line_order_free(struct line_order *order);

enum {
	LINE_CODE_SLACK = 4, /* bytes after a code that these two may touch */
};

/* Returns where the next one goes. */
static inline uint8_t *line_order_put(const struct line_order *order, uint8_t *code, uint32_t label,
				      bool is_last)
{
	store_uint(code, order->ranks[2 * (size_t)label + !is_last] << (32 - 8 * order->width), 4,
		   true);
	return code + order->width;
}

static inline const struct bytes *line_order_text(const struct line_order *order,
						  const uint8_t *code)
{
	return &order->texts[load_u32(code, true) >> (32 - 8 * order->width)];
}
