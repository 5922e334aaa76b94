#include "base/key_sort.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

enum {
	DIGIT_BITS = 11,
	DIGIT_VALUES = 1 << DIGIT_BITS,
};

static void sort_by_digit(const struct numbered_key *from, struct numbered_key *to, size_t count,
			  unsigned shift)
{
	uint32_t next[DIGIT_VALUES] = { 0 };
	for (size_t i = 0; i < count; i++)
		next[(from[i].key >> shift) % DIGIT_VALUES]++;
	for (uint32_t digit = 0, total = 0; digit < DIGIT_VALUES; digit++) {
		total += next[digit];
		next[digit] = total - next[digit];
	}
	for (size_t i = 0; i < count; i++)
		to[next[(from[i].key >> shift) % DIGIT_VALUES]++] = from[i];
}

bool key_sort(struct numbered_key *keys, size_t count)
{
	uint64_t varying = 0;
	bool is_sorted = true;
	for (size_t i = 1; i < count; i++) {
		varying |= keys[i].key ^ keys[0].key;
		is_sorted &= keys[i - 1].key <= keys[i].key;
	}
	if (is_sorted)
		return true;
	struct numbered_key *spare = array_new_table(count, sizeof *spare);
	if (!spare)
		return false;

	/* Bits that all keys share need no pass. */
	struct numbered_key *from = keys, *to = spare;
	while (varying) {
		unsigned shift = (unsigned)__builtin_ctzll(varying);
		varying &= ~((uint64_t)(DIGIT_VALUES - 1) << shift);
		sort_by_digit(from, to, count, shift);
		from = to;
		to = from == keys ? spare : keys;
	}
	if (from != keys)
		memcpy(keys, from, count * sizeof *keys);
	free(spare);
	return true;
}
