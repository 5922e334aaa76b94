#include "convert/json_stream.h"

void json_stream_open(struct json_stream *stream, struct output *out, bool is_gzipped)
{
	*stream = (struct json_stream){ .out = out };
	stream->has_failed = is_gzipped && !gzip_open(&stream->gzip, out, &stream->failure);
}

static bool write_all(struct json_stream *stream, struct error *err)
{
	struct buffer *text = &stream->text;
	if (text->failed)
		return FAIL_MEMORY(err);
	return stream->gzip.out ? gzip_write(&stream->gzip, text, err)
				: output_write(stream->out, text->data, text->size, err);
}

/* The last byte stays, because it tells whether the next value needs a comma. */
void json_stream_write(struct json_stream *stream)
{
	struct buffer *text = &stream->text;
	uint8_t last = text->data[--text->size];
	stream->has_failed = stream->has_failed || !write_all(stream, &stream->failure);
	text->data[0] = last;
	text->size = 1;
}

bool json_stream_finish(struct json_stream *stream, struct error *err)
{
	if (stream->has_failed) {
		*err = stream->failure;
		return false;
	}
	return write_all(stream, err) && (!stream->gzip.out || gzip_finish(&stream->gzip, err));
}

void drop_json_stream(struct json_stream *stream)
{
	buffer_free(&stream->text);
	gzip_close(&stream->gzip);
}
