/* records_json: the lossless view of a recording, one JSON object a line. */
#pragma once

#include "format/recording.h"

struct records_json;

/* Borrows `recording`, which may grow between calls. */
struct records_json *records_json_new(const struct recording *recording, struct error *err);
void records_json_free(struct records_json *json); /* accepts NULL */

/* Both append one line, newline included. */
MUST_CHECK bool records_json_header(struct records_json *json, struct buffer *out,
				    struct error *err);
MUST_CHECK bool records_json_record(struct records_json *json, const struct record *record,
				    struct buffer *out, struct error *err);
