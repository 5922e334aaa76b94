#include "base/wide.h"
#include "base/macros.h"

#include <criterion/criterion.h>

/* The values are from Python's integers. */
Test(wide, multiplies_and_scales_exactly)
{
	static const struct {
		uint64_t a, b, low, high, divisor, scaled;
	} cases[] = {
		{ 0, UINT64_MAX, 0, 0, 1, 0 },
		{ 7, 9, 63, 0, 2, 31 },
		{ 0x100000000, 0x100000000, 0, 1, 1, UINT64_MAX },
		{ 0x100000000, 0x100000000, 0, 1, 2, 0x8000000000000000 },
		{ UINT64_MAX, UINT64_MAX, 1, 0xfffffffffffffffe, UINT64_MAX, UINT64_MAX },
		{ UINT64_MAX, 0xfffffffffffffffe, 2, 0xfffffffffffffffd, UINT64_MAX,
		  0xfffffffffffffffe },
		{ UINT64_MAX, UINT64_MAX, 1, 0xfffffffffffffffe, 0xfffffffffffffffe, UINT64_MAX },
		{ 0x1ffffffff, UINT64_MAX, 0xfffffffe00000001, 0x1fffffffe, 0x8000000000000001,
		  0x3fffffffd },
		{ 0x9e3779b97f4a7c15, 0xd6e8feb86659fd93, 0x4d0a2bbe35b3010f, 0x84d25f74626ae15a,
		  0xfedcba9876543211, 0x856a2b4f309236ed },
		{ 0xde0b6b3a7640000, 0xe8d4a51000, 0x4674edea40000000, 0xc9f2c9cd0, 0x45d964b800,
		  0x2e426101834d5555 },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct wide product = multiply_wide(cases[i].a, cases[i].b);
		cr_expect(product.low == cases[i].low && product.high == cases[i].high, "%zu", i);
		cr_expect_eq(scale_u64(cases[i].a, cases[i].b, cases[i].divisor), cases[i].scaled,
			     "%zu", i);
	}
}
