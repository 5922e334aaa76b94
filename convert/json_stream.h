/* json_stream: one large JSON value on its way to an output, gzipped or not. */
#pragma once

#include "base/json.h"
#include "convert/gzip.h"

/* Put into `text` as base/json.h does. A failure sticks, so write straight through. */
struct json_stream {
	struct buffer text;
	struct output *out;
	struct gzip gzip;
	bool has_failed;
	struct error failure;
};

enum {
	JSON_STREAM_PIECE = 128 << 10,
};

/* It must not move afterwards. */
void json_stream_open(struct json_stream *stream, struct output *out, bool is_gzipped);

void json_stream_write(struct json_stream *stream);

/* Call it now and then, also in the middle of an array or object. */
static inline void json_stream_drain(struct json_stream *stream)
{
	if (UNLIKELY(stream->text.size >= JSON_STREAM_PIECE))
		json_stream_write(stream);
}

/* Writes the rest, and gives the first failure. */
MUST_CHECK bool json_stream_finish(struct json_stream *stream, struct error *err);

/* Also for SCOPED(json_stream). */
void drop_json_stream(struct json_stream *stream);
