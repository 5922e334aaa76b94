/* text_line: takes apart the lines of symbol lists, however an editor has saved them. */
#pragma once

#include "base/bytes.h"

/* What is left of one line. */
struct text_line {
	const char *at, *end;
};

static inline bool is_line_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

static inline void text_line_skip_blanks(struct text_line *line)
{
	while (line->at < line->end && is_line_blank(*line->at))
		line->at++;
}

/* Leaves out a byte-order mark, and blanks at either end. `size` does not count the newline. */
static inline struct text_line text_line_of(const void *text, size_t size)
{
	struct text_line line = { text, (const char *)text + size };
	if (size >= 3 && !memcmp(text, "\xef\xbb\xbf", 3))
		line.at += 3;
	text_line_skip_blanks(&line);
	while (line.end > line.at && is_line_blank(line.end[-1]))
		line.end--;
	return line;
}

/* Converts eight lower-case hexadecimal digits at once. False if the bytes are anything else. */
static inline bool parse_eight_digits(const char *at, uint32_t *value)
{
	uint64_t text = load_u64(at, true);
	uint64_t is_letter = text >> 6 & UINT64_C(0x0101010101010101);
	uint64_t digits = (text & UINT64_C(0x0f0f0f0f0f0f0f0f)) + is_letter * 9;
	digits = (digits | digits >> 4) & UINT64_C(0x00ff00ff00ff00ff);
	digits = (digits | digits >> 8) & UINT64_C(0x0000ffff0000ffff);
	*value = (uint32_t)(digits | digits >> 16);
	return hex_digits(*value) == text;
}

/* Takes a hexadecimal number, with or without "0x", and the blanks that must follow it. */
static inline bool text_line_hex(struct text_line *line, uint64_t *value)
{
	static const uint8_t digit_plus_one[256] = {
		['0'] = 1, 2,  3,  4,  5,  6,	       7,  8,  9,  10, ['A'] = 11,
		12,	   13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
	};
	const char *at = line->at;
	if (line->end - at > 2 && at[0] == '0' && (at[1] == 'x' || at[1] == 'X'))
		at += 2;
	const char *first = at;
	uint64_t number = 0;
	while (line->end - at > 1 && at[0] == '0' && at[1] == '0')
		at++;
	const char *limit = at + MIN(line->end - at, 16 + (at < line->end && *at == '0'));
	for (uint32_t eight; limit - at >= 8 && parse_eight_digits(at, &eight); at += 8)
		number = number << 32 | eight;
	for (unsigned digit; at < limit && (digit = digit_plus_one[(uint8_t)*at]); at++)
		number = number * 16 + digit - 1;
	if (at == first || at == line->end || !is_line_blank(*at))
		return false;
	*value = number;
	line->at = at;
	text_line_skip_blanks(line);
	return true;
}
