/* records_json_bodies: the members of each type of record. Private to records_json. */
#pragma once

#include "base/json.h"
#include "format/recording.h"

struct record_line {
	struct buffer *out; /* has the record's object open */
	const struct recording *recording;
};

typedef void body_writer(const struct record_line *line, const struct record *r);

/* NULL for an unknown type. */
body_writer *body_writer_of(uint32_t type);

void put_sample(const struct record_line *line, const struct record *r);
void put_read_values(struct buffer *out, const char *key, const struct read_values *values);
void put_addresses(struct buffer *out, const char *key, struct words addresses);
void put_numbers(struct buffer *out, const char *key, struct words numbers);
