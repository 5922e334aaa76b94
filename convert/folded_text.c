#include "convert/folded_text.h"

#include "base/work_queue.h"

#include <stdlib.h>

enum {
	MOST_SPELLERS = 4, /* more would only wait for the output */
	LONGEST_WEIGHTS = 2 * sizeof " 18446744073709551615",
};

/* Where each label of the latest line ends in its text, after the end of the prefix. */
typedef ARRAY(size_t) label_ends;

struct piece {
	struct task task;
	const struct folded_text_options *options;
	ARRAY(struct folded_line) lines;
	size_t most_size; /* of their text */
	struct buffer text;
	label_ends ends;
};

struct folded_text {
	struct folded_text_options options;
	struct work_queue *queue;
	label_ends ends;
	size_t piece_count, started, piece_room;
	struct piece pieces[MOST_SPELLERS + 1];
};

/* A line starts as a copy of the one before, with which it shares most labels. */
static bool spell_piece(struct task *task, unsigned worker, struct error *err)
{
	(void)worker;
	struct piece *piece = (struct piece *)task;
	const struct line_order order = *piece->options->order;
	struct bytes prefix = piece->options->prefix;
	struct buffer text = piece->text;
	const uint8_t *before = prefix.data;
	for (size_t i = 0; i < piece->lines.count; i++) {
		const struct folded_line *line = &piece->lines.items[i];
		if (i + PREFETCH_DISTANCE < piece->lines.count)
			__builtin_prefetch(line[PREFETCH_DISTANCE].code.data +
					   line[PREFETCH_DISTANCE].common);
		if (!ARRAY_RESERVE(&piece->ends, line->code.size + 1))
			return FAIL_MEMORY(err);
		size_t *ends = piece->ends.items,
		       kept = i ? (unsigned)line->common / order.width : 0;
		ends[0] = prefix.size;
		uint8_t *start = text.data + text.size, *at = mempcpy(start, before, ends[kept]);
		for (size_t n = kept; n * order.width < line->code.size; n++) {
			struct bytes label =
				*line_order_text(&order, line->code.data + n * order.width);
			at = mempcpy(at, label.data, label.size);
			*at++ = ';';
			ends[n + 1] = (size_t)(at - start);
		}
		before = start;
		at[-1] = ' ';
		text.size = (size_t)(at - text.data);
		if (piece->options->has_base) {
			buffer_append_decimal(&text, line->base_weight);
			buffer_append(&text, " ", 1);
		}
		buffer_append_decimal(&text, line->weight);
		buffer_append(&text, "\n", 1);
	}
	piece->text = text;
	return true;
}

struct folded_text *folded_text_new(const struct folded_text_options *options, struct error *err)
{
	unsigned jobs = MIN(MAX(options->jobs, 1), MOST_SPELLERS);
	struct folded_text *text = calloc(1, sizeof *text);
	if (!text || !(text->queue = work_queue_new(jobs, err))) {
		free(text);
		error_set_no_memory(err);
		return NULL;
	}
	text->options = *options;
	if (!options->prefix.size)
		text->options.prefix.data = (const uint8_t *)"";
	text->piece_count = jobs + (jobs > 1);
	for (size_t i = 0; i < text->piece_count; i++)
		text->pieces[i] =
			(struct piece){ .task.run = spell_piece, .options = &text->options };
	text->piece_room = output_prepare_piece(options->out, &text->pieces[0].text);
	return text;
}

void folded_text_free(struct folded_text *text)
{
	if (!text)
		return;
	work_queue_free(text->queue);
	for (size_t i = 0; i < text->piece_count; i++) {
		free(text->pieces[i].lines.items);
		free(text->pieces[i].ends.items);
		buffer_free(&text->pieces[i].text);
	}
	free(text->ends.items);
	free(text);
}

static struct piece *filling(struct folded_text *text)
{
	return &text->pieces[text->started % text->piece_count];
}

static bool write_oldest(struct folded_text *text, struct error *err)
{
	struct piece *piece = (struct piece *)work_queue_take(text->queue);
	piece->lines.count = piece->most_size = 0;
	if (!piece->task.ok)
		*err = piece->task.error;
	return piece->task.ok && output_write_piece(text->options.out, &piece->text, err);
}

static bool start_piece(struct folded_text *text, struct error *err)
{
	struct piece *piece = filling(text);
	if (!buffer_reserve(&piece->text, piece->most_size))
		return FAIL_MEMORY(err);
	work_queue_add(text->queue, &piece->task);
	text->started++;
	return work_queue_count(text->queue) < text->piece_count || write_oldest(text, err);
}

/* With room for any weights. 0 when memory runs out. */
static size_t measure(struct folded_text *text, const struct folded_line *line)
{
	const struct line_order *order = text->options.order;
	if (!ARRAY_RESERVE(&text->ends, line->code.size + 1))
		return 0;
	size_t *ends = text->ends.items, n = (unsigned)line->common / order->width;
	ends[0] = text->options.prefix.size;
	for (; n * order->width < line->code.size; n++)
		ends[n + 1] = ends[n] +
			      line_order_text(order, line->code.data + n * order->width)->size + 1;
	return ends[n] + LONGEST_WEIGHTS;
}

bool folded_text_add(struct folded_text *text, const struct folded_line *line, struct error *err)
{
	size_t size = measure(text, line);
	struct piece *piece = filling(text);
	if (piece->lines.count && piece->most_size + size > text->piece_room) {
		if (!start_piece(text, err))
			return false;
		piece = filling(text);
		text->piece_room = output_prepare_piece(text->options.out, &piece->text);
	}
	piece->most_size += size;
	return (size && ARRAY_PUSH(&piece->lines, *line)) || FAIL_MEMORY(err);
}

bool folded_text_finish(struct folded_text *text, struct error *err)
{
	/* A small output is not worth a thread. */
	struct piece *piece = filling(text);
	if (!text->started && piece->lines.count)
		return (buffer_reserve(&piece->text, piece->most_size) || FAIL_MEMORY(err)) &&
		       spell_piece(&piece->task, 0, err) &&
		       output_write_piece(text->options.out, &piece->text, err);
	bool ok = !piece->lines.count || start_piece(text, err);
	while (ok && work_queue_count(text->queue))
		ok = write_oldest(text, err);
	return ok;
}
