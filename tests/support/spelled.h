/*
 * spelled: test input written out field by field, in either byte order.
 *
 * Words are separated by spaces: "4:7" is 7 in four bytes, "x:0aff" bytes in hex, "t:text" bare
 * text, "16t:text" text padded to 16 bytes, "z:text" text with a NUL, padded to whole words from
 * the buffer's start, and "s:text" a feature's string.
 */
#pragma once

#include "format/recording.h"

void spell(struct buffer *out, const char *spelling);

/* A whole record. The caller frees it. */
struct buffer spell_record(uint32_t type, uint16_t misc, const char *body, bool big_endian);

/* Locates and decodes a record that is at offset 1000 of its file. */
bool decode_spelled(const struct recording *recording, const struct buffer *bytes,
		    struct record *record, struct error *err);

/* Decodes a record and applies it; fails the test if that fails. */
void apply_spelled(struct recording *recording, uint32_t type, uint16_t misc, const char *body);

struct event *add_spelled_event(struct recording *recording, struct attr attr, uint64_t id);

/* A TRACING_DATA section with one format, of the system "demo". */
struct buffer spell_tracing_data(const char *format, bool big_endian);

/* One record of each type and variant, with the JSON members that it decodes to. */
struct record_case {
	uint32_t type;
	uint16_t misc;
	const char *body;
	const char *members; /* with ' for " */
};

extern const struct record_case record_cases[];
extern const size_t record_case_count;
