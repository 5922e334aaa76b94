/* track_writer: what the parts of a thread's JSON are written with. */
#pragma once

#include "convert/firefox/thread_tables.h"

struct track_writer {
	const struct timeline *timeline;
	const struct track *track;
	struct thread_tables *tables;
	struct json_stream *stream;
};

static inline void put_milliseconds(struct buffer *out, const char *key, uint64_t nanoseconds)
{
	json_put_millionths(out, key, nanoseconds);
}

/* A time of 0 lies beyond the timeline, and is written as `beyond`. */
static inline void put_time(const struct track_writer *writer, const char *key, uint64_t time,
			    const char *beyond)
{
	if (time)
		put_milliseconds(&writer->stream->text, key, time - writer->timeline->start);
	else
		json_put_literal(&writer->stream->text, key, beyond);
}

static inline void put_stack(const struct track_writer *writer, const char *key, uint32_t stack)
{
	json_put_uint(&writer->stream->text, key,
		      thread_tables_use(writer->tables, TABLE_STACKS, stack));
}

/* Where a sample is shown. One that has no time goes to the end of its track. */
static inline uint64_t shown_time(const struct track_writer *writer,
				  const struct timeline_sample *sample)
{
	if (sample->time)
		return sample_start(sample);
	return writer->track->end ? writer->track->end : writer->timeline->end;
}
