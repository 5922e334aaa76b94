#include "base/text.h"

#include "base/cursor.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>

#define BAD "\xef\xbf\xbd"

Test(text, printable_replaces_controls_and_invalid_bytes)
{
	static const char *const rows[][2] = {
		{ "plain \"x\" \\", "plain \"x\" \\" },
		{ "\xc3\xa9\xf0\x9f\x94\xa5", "\xc3\xa9\xf0\x9f\x94\xa5" },
		{ "a\nb\033[2J\x7f", "a" BAD "b" BAD "[2J" BAD },
		{ "\xc2\x9b\xe2\x80\xa8", BAD BAD },
		{ "\xc0\x80", BAD BAD },
		{ "\xed\xa0\x80", BAD BAD BAD },
		{ "\xf4\x90\x80\x80", BAD BAD BAD BAD },
		{ "cut \xe2\x82", "cut " BAD BAD },
	};
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct buffer out = { 0 };
		text_append_printable(&out, rows[i][0], strlen(rows[i][0]));
		cr_expect_str_eq(buffer_text(&out), rows[i][1], "row %zu", i);
		buffer_free(&out);
	}
}

/* Every byte, at every place in and around a vector's width. */
Test(text, json_strings_are_what_jansson_reads)
{
	for (unsigned byte = 1; byte < 256; byte++) {
		for (size_t at = 0; at < 70; at++) {
			char text[71], expected[80];
			memset(text, 'a', 70);
			text[at] = (char)byte;
			text[70] = 0;
			snprintf(expected, sizeof expected, "%.*s%s%s", (int)at + (byte < 0x80),
				 text, byte < 0x80 ? "" : BAD, text + at + 1);

			struct buffer out = { 0 };
			text_append_json(&out, text, 70);
			json_t *parsed = json_loads(buffer_text(&out), JSON_DECODE_ANY, NULL);
			cr_assert(parsed && !strcmp(json_string_value(parsed), expected),
				  "byte %u at %zu", byte, at);
			json_decref(parsed);
			buffer_free(&out);
		}
	}
}

Test(text, numbers_are_what_printf_writes)
{
	for (int shift = 0; shift < 64; shift++) {
		uint64_t values[] = { BIT(shift) - 1, BIT(shift),
				      UINT64_C(0xfedcba9876543210) >> shift };
		for (size_t i = 0; i < COUNT_OF(values); i++) {
			char expected[80];
			snprintf(expected, sizeof expected, "%" PRIx64 "%" PRIu64 "%" PRId64,
				 values[i], values[i], (int64_t)values[i]);
			struct buffer out = { 0 };
			buffer_append_hex(&out, values[i]);
			buffer_append_decimal(&out, values[i]);
			buffer_append_signed(&out, (int64_t)values[i]);
			cr_assert_str_eq(buffer_text(&out), expected);
			buffer_free(&out);
		}
	}
}

Test(text, only_whole_numbers_parse)
{
	static const char *const refused[] = {
		"", "-1", "+1", " 1", "1x", "a", "18446744073709551616"
	};
	uint64_t value;
	for (size_t i = 0; i < COUNT_OF(refused); i++)
		cr_expect_not(text_to_u64(refused[i], 10, &value), "'%s'", refused[i]);
	cr_expect(text_to_u64("18446744073709551615", 10, &value) && value == UINT64_MAX);
}

Test(cursor, the_first_failure_sticks)
{
	struct cursor c = cursor_over("\1\2\3\4\5\6", 6, true);
	cr_expect_eq(cursor_u32(&c, "first"), 0x01020304);
	cr_expect_eq(cursor_words(&c, BIT(61), "second").count, 0);
	cr_expect_eq(cursor_u8(&c, "third"), 0);
	cr_expect_str_eq(c.bad_field, "second");
	cr_expect_eq(c.bad_position, 4);
}
