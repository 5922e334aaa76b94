/* text: makes bytes from a recording safe to show, and parses numbers strictly. */
#pragma once

#include "base/buffer.h"

/* Appends valid UTF-8: each control character and each invalid byte becomes U+FFFD. */
void text_append_printable(struct buffer *out, const char *text, size_t length);

/* The same, but control characters stay. */
void text_append_valid(struct buffer *out, const char *text, size_t length);

/* Appends a quoted JSON string. Control characters are escaped; invalid bytes become U+FFFD. */
void text_append_json(struct buffer *out, const char *text, size_t length);

/* How many columns of a terminal printable text takes. */
size_t text_sized_columns(const char *text, size_t length);

static inline size_t text_columns(const char *text)
{
	return text_sized_columns(text, strlen(text));
}

/* Appends two lower-case hex digits for each byte. */
void text_append_hex(struct buffer *out, struct bytes bytes);

/* Appends a size such as "3.2 MB". */
void text_append_size(struct buffer *out, uint64_t bytes);

/* All of `text` must be digits of `base`, which may be 0 for C's prefixes. */
MUST_CHECK bool text_to_u64(const char *text, int base, uint64_t *value);

/* A decimal with up to nine places, exactly: a double loses nanoseconds after 104 days. */
MUST_CHECK bool text_to_billionths(const char *text, size_t length, uint64_t *value);

static inline bool text_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool text_ends_with(const char *text, const char *suffix);

/* What follows the last slash. */
const char *text_base_name(const char *path);

/* Finds the likeliest meaning of a mistyped word: set `typed`, offer candidates, read `best`. */
struct suggestion {
	const char *typed;
	const char *best; /* NULL while nothing is close */
	size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);
