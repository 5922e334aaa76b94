#include "convert/sample_order.h"

enum {
	MOST_HELD_BYTES = 64 << 20,
};

struct rendered {
	struct bytes text;
	uint64_t time; /* 0 if it has none */
};

void sample_order_free(struct sample_order *order)
{
	buffer_free(&order->waiting);
	buffer_free(&order->held);
	buffer_free(&order->ready);
}

static struct rendered first_of(const struct sample_order *order, struct bytes samples)
{
	const uint8_t *end = samples.data + samples.size;
	const uint8_t *digit = (const uint8_t *)memchr(samples.data, ':', samples.size) + 1;
	struct rendered first = { samples };
	for (; *digit >= '0' && *digit <= '9'; digit++)
		first.time = first.time * 10 + (uint64_t)(*digit - '0');
	const uint8_t *newline = memchr(digit, '\n', (size_t)(end - digit));
	if (newline)
		first.text.size =
			(size_t)((order->ends_with_separator ? newline + 1 : newline - 1) -
				 samples.data);
	return first;
}

static void pass(struct sample_order *order, struct rendered sample)
{
	bool is_held = sample.time >= order->hold_from && order->held.size < MOST_HELD_BYTES;
	buffer_append(is_held ? &order->held : &order->ready, sample.text.data, sample.text.size);
}

static void pass_waiting(struct sample_order *order, uint64_t until)
{
	while (order->taken < order->waiting.size) {
		struct rendered next =
			first_of(order, (struct bytes){ order->waiting.data + order->taken,
							order->waiting.size - order->taken });
		if (next.time > until)
			return;
		pass(order, next);
		order->taken += next.text.size;
	}
}

static bool give(const struct sample_order *order, struct bytes *ready)
{
	*ready = (struct bytes){ order->ready.data, order->ready.size };
	return !order->ready.failed && !order->held.failed;
}

bool sample_order_add(struct sample_order *order, struct bytes samples, struct bytes *ready)
{
	if (order->hold_from == UINT64_MAX && order->taken == order->waiting.size) {
		*ready = samples;
		return true;
	}
	order->ready.size = 0;
	while (samples.size) {
		struct rendered next = first_of(order, samples);
		pass_waiting(order, next.time);
		pass(order, next);
		samples = (struct bytes){ samples.data + next.text.size,
					  samples.size - next.text.size };
	}
	return give(order, ready);
}

bool sample_order_end_file(struct sample_order *order, struct bytes *ready)
{
	order->ready.size = 0;
	pass_waiting(order, UINT64_MAX);
	bool ok = give(order, ready);
	buffer_free(&order->waiting);
	order->waiting = order->held;
	order->held = (struct buffer){ 0 };
	order->taken = 0;
	return ok;
}
