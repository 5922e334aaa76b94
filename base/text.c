#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <stdlib.h>
#include <wchar.h>

static const char replacement[] = "\xef\xbf\xbd";

/* The length of the well-formed multi-byte sequence at `at`, or 0. */
static size_t utf8_sequence(const uint8_t *at, size_t left, uint32_t *code)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
	if (at[0] < 0xc0 || at[0] > 0xf4 || length > left)
		return 0;
	*code = at[0] & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (at[i] & 0x3fU);
	}
	bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
	return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

/* Unicode's Bidi_Control. They make a terminal show the text around them in another order. */
static bool is_bidi_control(uint32_t code)
{
	return code == 0x61c || code == 0x200e || code == 0x200f ||
	       (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

/* Line and paragraph separators count, because many readers end a line at them. */
static bool is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x2028 || code == 0x2029 ||
	       is_bidi_control(code);
}

/* How many leading bytes are printable ASCII other than a quote or a backslash. */
static size_t plain_prefix(const uint8_t *at, size_t left)
{
	size_t count = 0;
	while (count < left && at[count] >= 0x20 && at[count] < 0x7f && at[count] != '"' &&
	       at[count] != '\\')
		count++;
	return count;
}

enum controls {
	CONTROLS_REPLACED,
	CONTROLS_KEPT,
	CONTROLS_ESCAPED, /* as in JSON, and quotes and backslashes too */
};

static void append_cleaned(struct buffer *out, const uint8_t *at, size_t left,
			   enum controls controls)
{
	bool json = controls == CONTROLS_ESCAPED;
	while (left) {
		size_t length = plain_prefix(at, left);
		uint32_t code = at[0];
		if (length) {
			buffer_append(out, at, length);
		} else if (!(length = code < 0x80 ? 1 : utf8_sequence(at, left, &code))) {
			buffer_append_text(out, replacement);
			length = 1;
		} else if (!is_control(code) || controls == CONTROLS_KEPT) {
			if (json && code < 0x80)
				buffer_append(out, "\\", 1);
			buffer_append(out, at, length);
		} else if (json) {
			buffer_printf(out, "\\u%04x", code);
		} else {
			buffer_append_text(out, replacement);
		}
		at += length;
		left -= length;
	}
}

void text_append_printable(struct buffer *out, const char *text, size_t length)
{
	append_cleaned(out, (const uint8_t *)text, length, CONTROLS_REPLACED);
}

void text_append_valid(struct buffer *out, const char *text, size_t length)
{
	append_cleaned(out, (const uint8_t *)text, length, CONTROLS_KEPT);
}

void text_append_json(struct buffer *out, const char *text, size_t length)
{
	buffer_append(out, "\"", 1);
	append_cleaned(out, (const uint8_t *)text, length, CONTROLS_ESCAPED);
	buffer_append(out, "\"", 1);
}

/* All output is UTF-8, whatever the user's locale is. */
static locale_t unicode_locale;

static void load_unicode_locale(void)
{
	unicode_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

static size_t letter_columns(uint32_t code)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, load_unicode_locale);
	locale_t before = uselocale(unicode_locale);
	int columns = wcwidth((wchar_t)code);
	uselocale(before);
	return columns < 0 ? 1 : (size_t)columns;
}

size_t text_sized_columns(const char *text, size_t length)
{
	size_t columns = 0;
	for (size_t at = 0; at < length;) {
		uint32_t code;
		size_t size = utf8_sequence((const uint8_t *)text + at, length - at, &code);
		columns += size ? letter_columns(code) : 1;
		at += MAX(size, 1);
	}
	return columns;
}

void text_append_hex(struct buffer *out, struct bytes bytes)
{
	uint8_t *room = buffer_reserve(out, 2 * bytes.size);
	if (!room)
		return;
	for (size_t i = 0; i < bytes.size; i++) {
		room[2 * i] = "0123456789abcdef"[bytes.data[i] >> 4];
		room[2 * i + 1] = "0123456789abcdef"[bytes.data[i] & 15];
	}
	out->size += 2 * bytes.size;
}

void text_append_size(struct buffer *out, uint64_t bytes)
{
	static const char *const units[] = { "bytes", "kB", "MB", "GB", "TB" };
	double amount = (double)bytes;
	size_t unit = 0;
	for (; amount >= 1000 && unit + 1 < COUNT_OF(units); unit++)
		amount /= 1000;
	buffer_printf(out, "%.*f %s", unit ? 1 : 0, amount, units[unit]);
}

bool text_to_u64(const char *text, int base, uint64_t *value)
{
	if (!isxdigit((unsigned char)text[0]))
		return false;
	char *end;
	errno = 0;
	*value = strtoull(text, &end, base);
	return !errno && end != text && !*end;
}

bool text_to_billionths(const char *text, size_t length, uint64_t *value)
{
	const char *point = memchr(text, '.', length);
	size_t places = point ? (size_t)(text + length - point) - 1 : 0;
	bool ok = places <= 9 && length > (point != NULL);
	*value = 0;
	for (size_t i = 0; ok && i < length + 9 - places; i++) {
		unsigned digit = i < length ? (unsigned)(text[i] - '0') : 0;
		ok = (i < length && text + i == point) ||
		     (digit <= 9 && !__builtin_mul_overflow(*value, 10, value) &&
		      !__builtin_add_overflow(*value, digit, value));
	}
	return ok;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);
	return length >= tail && !strcmp(text + length - tail, suffix);
}

const char *text_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

enum {
	LONGEST_WORD = 63,
};

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	uint8_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			if (!i || !j) {
				cost[i][j] = (uint8_t)(i + j);
				continue;
			}
			int best = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
				       cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = (uint8_t)best;
		}
	}
	return cost[a_length][b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
	size_t typed = strlen(suggestion->typed), length = strlen(candidate);
	if (typed > LONGEST_WORD || length > LONGEST_WORD)
		return;
	size_t distance = edit_distance(suggestion->typed, typed, candidate, length);
	if (typed >= 3 && strstr(candidate, suggestion->typed))
		distance = MIN(distance, 1);
	if (distance <= (typed + 2) / 3 && (!suggestion->best || distance < suggestion->distance)) {
		suggestion->best = candidate;
		suggestion->distance = distance;
	}
}
