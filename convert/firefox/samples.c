#include "convert/firefox/samples.h"

#include "base/threshold.h"

enum {
	SHORTEST_PIECE_NS = 1000 * 1000,
	MOST_EXTRA_PIECES = THRESHOLD(1 << 19, 64), /* on all tracks together */
};

struct piece {
	uint64_t time, weight;
	uint32_t stack;
	bool is_off_cpu; /* or may have been */
};

struct pieces {
	ARRAY(struct piece);
};

enum sample_column {
	COLUMN_STACK,
	COLUMN_TIME,
	COLUMN_WEIGHT,
	COLUMN_CPU,
	COLUMNS,
};

bool firefox_weighs_time(const struct timeline *timeline)
{
	const struct summary *summary = &timeline->profile->summary;
	return summary->events.count && summary->events.items[0].counts_nanoseconds;
}

static uint64_t piece_length(const struct timeline *timeline)
{
	uint64_t length = SHORTEST_PIECE_NS;
	while (timeline->waited_ns / length > MOST_EXTRA_PIECES)
		length *= 2;
	return length;
}

static bool cut_samples(const struct track_writer *writer, struct pieces *pieces)
{
	const struct timeline *timeline = writer->timeline;
	struct track_items samples = writer->track->samples;
	uint64_t length = piece_length(timeline);
	if (!ARRAY_RESERVE(pieces, samples.count))
		return false;
	for (size_t i = 0; i < samples.count; i++) {
		uint32_t number = samples.items[i].number;
		const struct timeline_sample *sample = &timeline->samples.items[number];
		if (!timeline_weighs(timeline, sample))
			continue;
		struct piece rest = { shown_time(writer, sample), sample->weight,
				      writer->tables->all->sample_stacks[number],
				      sample->kind >= TIME_UNKNOWN };
		while (sample_is_interval(sample) && rest.weight > length) {
			if (!ARRAY_PUSH(pieces,
					(struct piece){ rest.time, length, rest.stack, true }))
				return false;
			rest.time += length;
			rest.weight -= length;
		}
		if (!ARRAY_PUSH(pieces, rest))
			return false;
	}
	return true;
}

/* Samples come in the order of their ends, and one may lie within a wait. */
static struct numbered_key *order_by_time(const struct pieces *pieces)
{
	struct numbered_key *order = array_new_table(pieces->count + 1, sizeof *order);
	for (uint32_t i = 0; order && i < pieces->count; i++)
		order[i] = (struct numbered_key){ pieces->items[i].time, i };
	if (order && key_sort(order, pieces->count))
		return order;
	free(order);
	return NULL;
}

static void put_columns(const struct track_writer *writer, const struct pieces *pieces,
			const struct numbered_key *order)
{
	static const char *const keys[COLUMNS] = { "stack", "time", "weight", "threadCPUDelta" };
	struct buffer *out = &writer->stream->text;
	bool is_time = firefox_weighs_time(writer->timeline);
	json_put_uint(out, "length", pieces->count);
	json_put_text(out, "weightType", is_time ? "tracing-ms" : "samples");
	for (enum sample_column column = 0; column < COLUMNS; column++) {
		json_open_array(out, keys[column]);
		for (size_t i = 0; i < pieces->count; i++) {
			const struct piece *piece = &pieces->items[order[i].number];
			if (column == COLUMN_STACK)
				put_stack(writer, NULL, piece->stack);
			else if (column == COLUMN_TIME)
				put_time(writer, NULL, piece->time, "0");
			else if (column == COLUMN_WEIGHT && is_time)
				put_milliseconds(out, NULL, piece->weight);
			else
				json_put_uint(out, NULL, piece->is_off_cpu ? 0 : piece->weight);
			json_stream_drain(writer->stream);
		}
		json_close_array(out);
	}
}

bool firefox_put_samples(const struct track_writer *writer, struct error *err)
{
	struct pieces pieces = { 0 };
	struct numbered_key *order = cut_samples(writer, &pieces) ? order_by_time(&pieces) : NULL;
	bool ok = order || FAIL_MEMORY(err);
	if (ok) {
		json_open_object(&writer->stream->text, "samples");
		put_columns(writer, &pieces, order);
		json_close_object(&writer->stream->text);
	}
	free(pieces.items);
	free(order);
	return ok;
}
