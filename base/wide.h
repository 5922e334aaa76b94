/* wide: arithmetic through 128 bits, also on hosts that have no such type. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct wide {
	uint64_t low, high;
};

static inline struct wide multiply_wide(uint64_t a, uint64_t b)
{
#ifdef __SIZEOF_INT128__
	unsigned __int128 product = (unsigned __int128)a * b;
	return (struct wide){ (uint64_t)product, (uint64_t)(product >> 64) };
#else
	uint64_t a_low = (uint32_t)a, a_high = a >> 32, b_low = (uint32_t)b, b_high = b >> 32;
	uint64_t first = a_high * b_low + (a_low * b_low >> 32);
	uint64_t second = a_low * b_high + (uint32_t)first;
	return (struct wide){ a * b, a_high * b_high + (first >> 32) + (second >> 32) };
#endif
}

/* value * multiplier / divisor, rounded down, without overflow on the way; saturates. */
static inline uint64_t scale_u64(uint64_t value, uint64_t multiplier, uint64_t divisor)
{
	struct wide product = multiply_wide(value, multiplier);
	if (!product.high)
		return product.low / divisor;
	if (product.high >= divisor)
		return UINT64_MAX;
	/* Long division: the quotient's bits enter `low` as the dividend's leave it. */
	uint64_t remainder = product.high, low = product.low;
	for (int i = 0; i < 64; i++) {
		bool carried = remainder >> 63;
		remainder = remainder << 1 | low >> 63;
		low <<= 1;
		if (carried || remainder >= divisor) {
			remainder -= divisor;
			low |= 1;
		}
	}
	return low;
}
