#include "reader/window.h"

#include <criterion/criterion.h>

enum {
	PIECE = 1000,
	PIECES = 20000,
	HELD = 700, /* pieces, which is several blocks */
};

struct counting {
	struct producer producer;
	uint64_t given;
};

static uint8_t byte_at(uint64_t offset)
{
	return (uint8_t)(offset % 251);
}

static ssize_t read_counting(struct producer *producer, void *data, size_t size, struct error *err)
{
	(void)err;
	struct counting *self = (struct counting *)producer;
	size = MIN(size, 70001);
	for (size_t i = 0; i < size; i++)
		((uint8_t *)data)[i] = byte_at(self->given++);
	return (ssize_t)size;
}

struct loan {
	struct block *block;
	const uint8_t *data;
	uint64_t offset;
};

static void end_loan(struct loan loan)
{
	for (size_t i = 0; i < PIECE; i++)
		if (loan.data[i] != byte_at(loan.offset + i))
			cr_assert_fail("lent bytes have changed");
	loan.block->borrowers--;
}

Test(window, lent_bytes_stay_and_their_blocks_are_used_again)
{
	struct counting input = { .producer.read = read_counting };
	struct window window = { .producer = &input.producer };
	struct loan loans[HELD];
	for (size_t i = 0; i < PIECES + HELD; i++) {
		if (i >= HELD)
			end_loan(loans[i % HELD]);
		if (i >= PIECES)
			continue;
		if (i % 900 == 899)
			window_reset(&window, &input.producer, input.given);
		cr_assert(window_fill(&window, PIECE));
		loans[i % HELD] = (struct loan){ window.block, window_bytes(&window).data,
						 window_offset(&window) };
		window.block->borrowers++;
		window.start += PIECE;
	}
	size_t kept = 0;
	for (const struct block *block = window.oldest_retired; block; block = block->next)
		kept += block->capacity;
	cr_expect_lt(kept, (size_t)3 * HELD * PIECE);
	drop_window(&window);
}
