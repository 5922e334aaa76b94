#include "convert/folded.h"

#include "base/byte_sort.h"
#include "base/text.h"
#include "convert/line_order.h"

#include <stdlib.h>

enum column {
	COLUMN_MAIN,
	COLUMN_BASE,
	COLUMNS,
};

enum {
	MOST_RECENT_LINES = 1 << 16,
	PREFETCH_DISTANCE = 8,
};

struct thread_root {
	uint32_t label;
	bool is_java;
};

/* One summary, with its labels. */
struct column_source {
	const struct summary *summary;		/* or NULL */
	struct thread_root *roots;		/* of each thread */
	struct location_labels of_locations[2]; /* as other threads name them, and as a JVM's do */
	size_t first_line;
	uint64_t total;
};

/* Equal lines may be there several times, until they are sorted. */
struct folding {
	const struct folded_options *options;
	struct frame_labels labels;
	struct column_source columns[COLUMNS];
	struct line_order order;
	ARRAY(struct bytes) codes;
	ARRAY(uint64_t) weights;
	struct arena arena;
	struct buffer text;
};

/* Labels. */

static uint32_t add_root(struct folding *folding, const struct summary_thread *thread)
{
	const struct folded_options *options = folding->options;
	struct buffer *text = &folding->text;
	label_append_folded(text, thread->comm[0] ? thread->comm : "[unnamed]");
	for (size_t i = 0; i < text->size; i++)
		if (text->data[i] == ' ')
			text->data[i] = '_';
	if (options->pids || options->tids)
		buffer_printf(text, "-%d", thread->pid);
	if (options->tids)
		buffer_printf(text, "/%d", thread->tid);
	return frame_labels_add(&folding->labels, text, FRAME_USER);
}

static bool label_column(struct folding *folding, struct column_source *column, struct error *err)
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

/* Lines, as codes. */

static bool add_code(struct folding *folding, const struct column_source *column,
		     const struct summary_row *row)
{
	struct line_order order = folding->order;
	struct thread_root root = column->roots[row->thread];
	const struct location_labels *labels = &column->of_locations[root.is_java];
	struct location_list callers = column->summary->callers.items[row->callers];
	const uint32_t *starts = labels->starts, *items = labels->items;
	size_t count = 1 + starts[row->leaf + 1] - starts[row->leaf];
	for (size_t i = 0; i < callers.count; i++)
		count += starts[callers.items[i] + 1] - starts[callers.items[i]];
	uint8_t *code = arena_alloc(&folding->arena, count * order.width + LINE_CODE_SLACK);
	if (!code)
		return false;

	uint8_t *at = line_order_put(&order, code, root.label, false);
	for (size_t i = 0; i < callers.count; i++)
		for (uint32_t j = starts[callers.items[i]], end = starts[callers.items[i] + 1];
		     j < end; j++)
			at = line_order_put(&order, at, items[j], false);
	for (uint32_t j = starts[row->leaf], end = starts[row->leaf + 1]; j < end; j++)
		at = line_order_put(&order, at, items[j], j + 1 == end);
	return ARRAY_PUSH(&folding->codes, (struct bytes){ code, count * order.width }) &&
	       ARRAY_PUSH(&folding->weights, 0);
}

/* Most rows differ from some other only in the address within the leaf, and need no code. */
struct recent_line {
	uint32_t root, callers, leaf;
	uint32_t line_plus_one;
};

static struct bytes labels_of(const struct location_labels *labels, uint32_t location)
{
	const uint32_t *start = &labels->starts[location];
	return (struct bytes){ (const uint8_t *)(labels->items + start[0]),
			       (start[1] - start[0]) * sizeof *labels->items };
}

static uint32_t find_line(struct folding *folding, const struct column_source *column,
			  const struct summary_row *row, struct recent_line *recent, size_t mask)
{
	struct thread_root root = column->roots[row->thread];
	const struct location_labels *labels = &column->of_locations[root.is_java];
	uint32_t innermost = labels->items[labels->starts[row->leaf + 1] - 1];
	struct recent_line *slot =
		&recent[hash_u64(pair_key(innermost, row->callers) + hash_u64(root.label)) & mask];
	if (slot->line_plus_one && slot->root == root.label && slot->callers == row->callers) {
		struct bytes leaf = labels_of(labels, row->leaf),
			     other = labels_of(labels, slot->leaf);
		if (leaf.size == other.size && !memcmp(leaf.data, other.data, leaf.size))
			return slot->line_plus_one - 1;
	}
	if (!add_code(folding, column, row))
		return NO_INDEX;
	*slot = (struct recent_line){ root.label, row->callers, row->leaf,
				      (uint32_t)folding->codes.count };
	return slot->line_plus_one - 1;
}

static bool add_lines(struct folding *folding, struct column_source *column)
{
	const struct summary *summary = column->summary;
	size_t slots = 1;
	while (slots < MIN(summary->rows.count, MOST_RECENT_LINES))
		slots *= 2;
	struct recent_line *recent = array_new_table(slots, sizeof *recent);
	bool ok = recent;
	for (size_t i = 0; ok && i < summary->rows.count; i++) {
		const struct summary_row *row = &summary->rows.items[i];
		uint64_t weight = folding->options->count_samples ? row->samples : row->weight;
		uint32_t line = find_line(folding, column, row, recent, slots - 1);
		if ((ok = line != NO_INDEX))
			folding->weights.items[line] += weight;
		column->total += weight;
	}
	free(recent);
	return ok;
}

/* Lines, as text. */

/* The text of the line before, of which the next one keeps most. */
struct path {
	struct buffer text; /* each label with a semicolon after it */
	struct bytes code;
	ARRAY(size_t) ends; /* in `text`: of the user's labels, and then of each of the line's */
};

static size_t common_prefix(struct bytes a, struct bytes b)
{
	size_t at = 0, end = MIN(a.size, b.size);
	while (at + 8 <= end && !memcmp(a.data + at, b.data + at, 8))
		at += 8;
	while (at < end && a.data[at] == b.data[at])
		at++;
	return at;
}

static bool move_path(const struct folding *folding, struct path *path, struct bytes code,
		      size_t common)
{
	unsigned width = folding->order.width;
	size_t kept = common / width, count = code.size / width;
	if (!ARRAY_RESERVE(&path->ends, count + 1))
		return false;
	path->text.size = path->ends.items[kept];
	path->code = code;
	for (size_t i = kept; i < count; i++) {
		struct frame_label label =
			folding->labels
				.items[line_order_label(&folding->order, code.data + i * width)];
		uint8_t *room = buffer_reserve(&path->text, label.length + 1);
		if (!room)
			return false;
		*(uint8_t *)mempcpy(room, label.text, label.length) = ';';
		path->ends.items[i + 1] = path->text.size += label.length + 1;
	}
	return true;
}

static bool put_line(const struct folding *folding, const struct path *path,
		     const uint64_t weights[static COLUMNS], struct output *out, struct error *err)
{
	struct buffer *text = &out->buffer;
	const struct column_source *base = &folding->columns[COLUMN_BASE];
	buffer_append(text, path->text.data, path->text.size - 1);
	if (base->summary) {
		uint64_t weight = weights[COLUMN_BASE];
		if (folding->options->normalize && weight)
			weight =
				scale_u64(weight, folding->columns[COLUMN_MAIN].total, base->total);
		buffer_append(text, " ", 1);
		buffer_append_decimal(text, weight);
	}
	buffer_append(text, " ", 1);
	buffer_append_decimal(text, weights[COLUMN_MAIN]);
	buffer_append(text, "\n", 1);
	return output_drain(out, err);
}

static bool start_path(const struct folded_options *options, struct path *path)
{
	for (size_t i = 0; i < options->label_count; i++) {
		label_append_folded(&path->text, options->labels[i].key);
		buffer_append_text(&path->text, "=");
		label_append_folded(&path->text, options->labels[i].value);
		buffer_append_text(&path->text, ";");
	}
	return !path->text.failed && ARRAY_PUSH(&path->ends, path->text.size);
}

static bool write_lines(const struct folding *folding, const struct numbered_key *sorted,
			struct output *out, struct error *err)
{
	struct path path = { 0 };
	size_t count = folding->codes.count;
	uint64_t weights[COLUMNS] = { 0 };
	bool ok = start_path(folding->options, &path) || FAIL_MEMORY(err);
	for (size_t i = 0; ok && i < count; i++) {
		if (i + 2 * PREFETCH_DISTANCE < count) {
			uint32_t later = sorted[i + 2 * PREFETCH_DISTANCE].number;
			__builtin_prefetch(&folding->codes.items[later]);
			__builtin_prefetch(&folding->weights.items[later]);
			__builtin_prefetch(
				folding->codes.items[sorted[i + PREFETCH_DISTANCE].number].data);
		}
		uint32_t line = sorted[i].number;
		struct bytes code = folding->codes.items[line];
		size_t common = common_prefix(path.code, code);
		if (common < code.size) {
			ok = (!i || put_line(folding, &path, weights, out, err)) &&
			     (move_path(folding, &path, code, common) || FAIL_MEMORY(err));
			weights[COLUMN_MAIN] = weights[COLUMN_BASE] = 0;
		}
		weights[line >= folding->columns[COLUMN_BASE].first_line] +=
			folding->weights.items[line];
	}
	ok = ok && (!count || put_line(folding, &path, weights, out, err));
	buffer_free(&path.text);
	free(path.ends.items);
	return ok;
}

static bool fold(struct folding *folding, struct output *out, struct error *err)
{
	struct column_source *columns = folding->columns;
	for (size_t i = 0; i < COLUMNS; i++)
		if (columns[i].summary && !label_column(folding, &columns[i], err))
			return false;
	if (!line_order_init(&folding->order, &folding->labels))
		return FAIL_MEMORY(err);
	for (size_t i = 0; i < COLUMNS; i++) {
		columns[i].first_line = folding->codes.count;
		if (columns[i].summary && !add_lines(folding, &columns[i]))
			return FAIL_MEMORY(err);
	}
	struct numbered_key *sorted = byte_sort(folding->codes.items, folding->codes.count);
	bool ok = (sorted || FAIL_MEMORY(err)) && write_lines(folding, sorted, out, err);
	free(sorted);
	return ok;
}

bool folded_write(const struct summary *summary, const struct summary *base,
		  const struct folded_options *options, struct output *out, struct error *err)
{
	struct folding folding = { options, { options->style }, { { summary }, { base } } };
	folding.labels.style.folded = true;
	bool ok = fold(&folding, out, err);

	for (size_t i = 0; i < COLUMNS; i++) {
		free(folding.columns[i].roots);
		location_labels_free(&folding.columns[i].of_locations[0]);
		location_labels_free(&folding.columns[i].of_locations[1]);
	}
	frame_labels_free(&folding.labels);
	line_order_free(&folding.order);
	free(folding.codes.items);
	free(folding.weights.items);
	arena_free(&folding.arena);
	buffer_free(&folding.text);
	return ok;
}
