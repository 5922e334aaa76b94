#include "base/byte_sort.h"

#include "base/hash.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum {
	MOST_STRINGS = 20000,
	LONGEST = 70,
};

/* Few letters and long runs of one, for many ties and long common prefixes. */
Test(byte_sort, agrees_with_strcmp)
{
	static char texts[MOST_STRINGS][LONGEST + 1];
	static struct bytes strings[MOST_STRINGS];
	for (size_t i = 0; i < MOST_STRINGS; i++) {
		strings[i] =
			(struct bytes){ (const uint8_t *)texts[i], hash_u64(i) % (LONGEST + 1) };
		for (size_t at = 0; at < strings[i].size; at++)
			texts[i][at] = "\x01z\xff"[hash_u64(i << 8 | at) % 20 ? 1 : at % 3];
	}
	for (size_t count = 0; count <= MOST_STRINGS; count = 3 * count + 1) {
		struct numbered_key *order = byte_sort(strings, count);
		uint64_t unseen = 0;
		for (size_t i = 0; i < count; i++) {
			unseen += hash_u64(i + 1) - hash_u64(order[i].number + 1);
			if (i && strcmp(texts[order[i - 1].number], texts[order[i].number]) > 0)
				cr_assert_fail("out of order at %zu of %zu", i, count);
		}
		cr_expect_eq(unseen, 0);
		free(order);
	}
}
