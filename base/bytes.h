/* bytes: borrowed spans, and unaligned integers in either byte order. */
#pragma once

#include "base/macros.h"

#include <string.h>

struct bytes {
	const uint8_t *data;
	size_t size;
};

static inline uint16_t load_u16(const void *at, bool big_endian)
{
	uint16_t value;
	memcpy(&value, at, sizeof value);
	return big_endian == HOST_BIG_ENDIAN ? value : __builtin_bswap16(value);
}

static inline uint32_t load_u32(const void *at, bool big_endian)
{
	uint32_t value;
	memcpy(&value, at, sizeof value);
	return big_endian == HOST_BIG_ENDIAN ? value : __builtin_bswap32(value);
}

static inline uint64_t load_u64(const void *at, bool big_endian)
{
	uint64_t value;
	memcpy(&value, at, sizeof value);
	return big_endian == HOST_BIG_ENDIAN ? value : __builtin_bswap64(value);
}

static inline void store_uint(void *at, uint64_t value, size_t width, bool big_endian)
{
	for (size_t i = 0; i < width; i++)
		((uint8_t *)at)[big_endian ? width - 1 - i : i] = (uint8_t)(value >> 8 * i);
}

/* Eight hex digits, as bytes from the most significant down. */
static inline uint64_t hex_digits(uint32_t value)
{
	uint64_t spread = value;
	spread = (spread | spread << 16) & UINT64_C(0x0000ffff0000ffff);
	spread = (spread | spread << 8) & UINT64_C(0x00ff00ff00ff00ff);
	spread = (spread | spread << 4) & UINT64_C(0x0f0f0f0f0f0f0f0f);
	uint64_t is_letter =
		(spread + UINT64_C(0x0606060606060606)) >> 4 & UINT64_C(0x0101010101010101);
	return spread + UINT64_C(0x3030303030303030) + is_letter * ('a' - '0' - 10);
}

enum {
	HEX_ROOM = 16,
};

/* Lower case and unpadded. Needs HEX_ROOM bytes; returns the end of the digits. */
static inline uint8_t *store_hex(uint8_t *at, uint64_t value)
{
	int padding = __builtin_clzll(value | 1) / 4;
	value <<= 4 * padding;
	uint64_t digits[] = { hex_digits((uint32_t)(value >> 32)), hex_digits((uint32_t)value) };
	for (size_t i = 0; !HOST_BIG_ENDIAN && i < COUNT_OF(digits); i++)
		digits[i] = __builtin_bswap64(digits[i]);
	memcpy(at, digits, sizeof digits);
	return at + HEX_ROOM - padding;
}

/* A borrowed array of 64-bit words, unaligned and in its writer's byte order. */
struct words {
	const uint8_t *data;
	size_t count;
	bool big_endian;
};

static inline uint64_t words_at(struct words words, size_t index)
{
	return load_u64(words.data + 8 * index, words.big_endian);
}

static inline struct words words_of(const uint64_t *values, size_t count)
{
	return (struct words){ (const uint8_t *)values, count, HOST_BIG_ENDIAN };
}
