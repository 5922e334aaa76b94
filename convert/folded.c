#include "convert/folded.h"

#include "base/parallel.h"
#include "base/text.h"
#include "base/threshold.h"
#include "base/wide.h"
#include "convert/folded_lines.h"
#include "convert/folded_text.h"

#include <stdlib.h>

enum column {
	COLUMN_MAIN,
	COLUMN_BASE,
	COLUMNS,
};

enum {
	FEWEST_ROWS_IN_SHARE = THRESHOLD(4096, 2),
};

/* What is left of one share's lines. */
struct line_run {
	const struct line *next, *end;
	enum column column;
};

struct folding {
	const struct folded_options *options;
	struct frame_labels labels;
	struct buffer text;
	struct line_source columns[COLUMNS]; /* the base's summary may be NULL */
	struct line_order order;
	unsigned shares_in_column;
	struct line_share shares[COLUMNS * MOST_JOBS];
	struct line_run runs[COLUMNS * MOST_JOBS]; /* a heap, first line first */
	size_t run_count;
};

/* Labels. */

static uint32_t add_root(struct folding *folding, const struct summary_thread *thread)
{
	const struct folded_options *options = folding->options;
	struct buffer *text = &folding->text;
	label_append_folded(text, thread_name_of(thread->comm));
	for (size_t i = 0; i < text->size; i++)
		if (text->data[i] == ' ')
			text->data[i] = '_';
	if (options->pids || options->tids)
		buffer_printf(text, "-%d", thread->pid);
	if (options->tids)
		buffer_printf(text, "/%d", thread->tid);
	return frame_labels_add(&folding->labels, text, FRAME_USER);
}

static bool label_column(struct folding *folding, struct line_source *column, struct error *err)
{
	const struct summary *summary = column->summary;
	if (!(column->roots = calloc(summary->threads.count + 1, sizeof *column->roots)))
		return FAIL_MEMORY(err);
	for (size_t i = 0; i < summary->threads.count; i++) {
		const struct summary_thread *thread = &summary->threads.items[i];
		struct thread_root root = { add_root(folding, thread),
					    text_starts_with(thread->comm, "java") };
		if (root.label == NO_INDEX)
			return FAIL_MEMORY(err);
		column->roots[i] = root;
		struct location_labels *of_locations = &column->of_locations[root.is_java];
		folding->labels.style.java = root.is_java;
		if (!of_locations->starts &&
		    !frame_labels_add_locations(&folding->labels, summary, of_locations, err))
			return false;
	}
	return true;
}

/* Lines in order. */

static bool make_share(void *context, size_t index, struct error *err)
{
	struct folding *folding = context;
	unsigned count = folding->shares_in_column;
	return line_share_make(&folding->shares[index], &folding->columns[index / count],
			       &folding->order, (unsigned)(index % count), count) ||
	       FAIL_MEMORY(err);
}

static bool comes_before(struct line_run a, struct line_run b)
{
	/* No code is the start of another. */
	return memcmp(a.next->code.data, b.next->code.data,
		      MIN(a.next->code.size, b.next->code.size)) < 0;
}

static void sink_run(struct folding *folding, size_t at)
{
	struct line_run *runs = folding->runs, moved = runs[at];
	for (size_t child; (child = 2 * at + 1) < folding->run_count; at = child) {
		child += child + 1 < folding->run_count &&
			 comes_before(runs[child + 1], runs[child]);
		if (!comes_before(runs[child], moved))
			break;
		runs[at] = runs[child];
	}
	runs[at] = moved;
}

static void start_runs(struct folding *folding)
{
	for (size_t i = 0; i < COUNT_OF(folding->shares); i++) {
		const struct line_share *share = &folding->shares[i];
		if (share->count)
			folding->runs[folding->run_count++] =
				(struct line_run){ share->lines, share->lines + share->count,
						   i >= folding->shares_in_column };
	}
	for (size_t i = folding->run_count / 2; i--;)
		sink_run(folding, i);
}

static void pass_line(struct folding *folding)
{
	struct line_run *run = &folding->runs[0];
	if ((size_t)(run->end - run->next) > 2 * PREFETCH_DISTANCE) {
		struct bytes later = run->next[2 * PREFETCH_DISTANCE].code,
			     soon = run->next[PREFETCH_DISTANCE].code;
		__builtin_prefetch(later.data);
		__builtin_prefetch(later.data + later.size);
		__builtin_prefetch(line_order_text(&folding->order,
						   soon.data + soon.size - folding->order.width)
					   ->data);
	}
	if (++run->next == run->end)
		*run = folding->runs[--folding->run_count];
	sink_run(folding, 0);
}

/* Equal lines joined. */

static size_t common_prefix(struct bytes a, struct bytes b)
{
	size_t at = 0, end = MIN(a.size, b.size);
	while (at + 8 <= end && !memcmp(a.data + at, b.data + at, 8))
		at += 8;
	while (at < end && a.data[at] == b.data[at])
		at++;
	return at;
}

static uint64_t total_of(const struct line_source *column)
{
	const struct summary_event *event = column->summary->events.items;
	return !column->summary->events.count ? 0
	       : column->counts_samples	      ? event->samples
					      : event->weight;
}

static bool put_line(const struct folding *folding, struct folded_text *text,
		     struct folded_line line, struct error *err)
{
	const struct line_source *base = &folding->columns[COLUMN_BASE];
	if (base->summary && folding->options->normalize && total_of(base))
		line.base_weight = scale_u64(
			line.base_weight, total_of(&folding->columns[COLUMN_MAIN]), total_of(base));
	return folded_text_add(text, &line, err);
}

static bool join_lines(struct folding *folding, struct folded_text *text, struct error *err)
{
	struct folded_line joined = { 0 };
	for (start_runs(folding); folding->run_count; pass_line(folding)) {
		const struct line *line = folding->runs[0].next;
		size_t common = common_prefix(joined.code, line->code);
		if (common < line->code.size) {
			if (joined.code.size && !put_line(folding, text, joined, err))
				return false;
			joined = (struct folded_line){ line->code, common };
		}
		*(folding->runs[0].column == COLUMN_BASE ? &joined.base_weight : &joined.weight) +=
			line->weight;
	}
	return !joined.code.size || put_line(folding, text, joined, err);
}

static bool write_lines(struct folding *folding, struct output *out, struct error *err)
{
	const struct folded_options *options = folding->options;
	struct buffer *prefix = &folding->text;
	for (size_t i = 0; i < options->label_count; i++) {
		label_append_folded(prefix, options->labels[i].key);
		buffer_append_text(prefix, "=");
		label_append_folded(prefix, options->labels[i].value);
		buffer_append_text(prefix, ";");
	}
	if (prefix->failed)
		return FAIL_MEMORY(err);
	struct folded_text_options layout = { &folding->order,
					      { prefix->data, prefix->size },
					      folding->columns[COLUMN_BASE].summary,
					      options->jobs,
					      out };
	struct folded_text *text = folded_text_new(&layout, err);
	bool ok = text && join_lines(folding, text, err) && folded_text_finish(text, err);
	folded_text_free(text);
	return ok;
}

static bool fold(struct folding *folding, struct output *out, struct error *err)
{
	size_t columns = folding->columns[COLUMN_BASE].summary ? 2 : 1;
	for (size_t i = 0; i < columns; i++)
		if (!label_column(folding, &folding->columns[i], err))
			return false;
	size_t rows = folding->columns[COLUMN_MAIN].summary->rows.count;
	unsigned jobs = (unsigned)MIN(MIN(MAX(folding->options->jobs, 1), MOST_JOBS),
				      rows / FEWEST_ROWS_IN_SHARE + 1);
	folding->shares_in_column = jobs;
	return (line_order_init(&folding->order, &folding->labels) || FAIL_MEMORY(err)) &&
	       parallel_for(jobs, columns * jobs, make_share, folding, err) &&
	       write_lines(folding, out, err);
}

bool folded_write(const struct summary *summary, const struct summary *base,
		  const struct folded_options *options, struct output *out, struct error *err)
{
	struct folding folding = { options,
				   { options->style },
				   .columns = {
					   { summary, .counts_samples = options->count_samples },
					   { base, .counts_samples = options->count_samples } } };
	folding.labels.style.folded = true;
	bool ok = fold(&folding, out, err);

	for (size_t i = 0; i < COLUMNS; i++) {
		free(folding.columns[i].roots);
		location_labels_free(&folding.columns[i].of_locations[0]);
		location_labels_free(&folding.columns[i].of_locations[1]);
	}
	for (size_t i = 0; i < COUNT_OF(folding.shares); i++)
		line_share_free(&folding.shares[i]);
	frame_labels_free(&folding.labels);
	line_order_free(&folding.order);
	buffer_free(&folding.text);
	return ok;
}
