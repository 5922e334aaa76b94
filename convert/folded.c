#include "convert/folded.h"

#include "base/text.h"
#include "convert/line_order.h"

#include <stdlib.h>

enum column {
	COLUMN_BASE,
	COLUMN_MAIN,
};

struct line {
	uint32_t root, node;
	uint64_t weights[2];
};

struct folding {
	const struct folded_options *options;
	struct call_tree tree;
	struct intern roots; /* each with its semicolon, which is how it sorts */
	ARRAY(struct line) lines;
	struct map line_by_path;
	uint64_t totals[2];
	struct buffer text;
};

static uint32_t add_root(struct folding *folding, const struct summary_thread *thread)
{
	const struct folded_options *options = folding->options;
	struct buffer *text = &folding->text;
	text->size = 0;
	for (size_t i = 0; i < options->label_count; i++) {
		call_tree_append_folded(text, options->labels[i].key);
		buffer_append_text(text, "=");
		call_tree_append_folded(text, options->labels[i].value);
		buffer_append_text(text, ";");
	}
	size_t start = text->size;
	call_tree_append_folded(text, thread->comm[0] ? thread->comm : "[unnamed]");
	for (size_t i = start; i < text->size; i++)
		if (text->data[i] == ' ')
			text->data[i] = '_';
	if (options->pids || options->tids)
		buffer_printf(text, "-%d", thread->pid);
	if (options->tids)
		buffer_printf(text, "/%d", thread->tid);
	buffer_append_text(text, ";");
	return text->failed ? NO_INDEX : intern_add(&folding->roots, text->data, text->size);
}

static bool add_weight(struct folding *folding, uint32_t root, uint32_t node, enum column column,
		       uint64_t weight)
{
	uint32_t line = map_get(&folding->line_by_path, pair_key(root, node));
	if (line == NO_INDEX) {
		line = (uint32_t)folding->lines.count;
		if (!ARRAY_PUSH(&folding->lines, (struct line){ root, node }) ||
		    !map_put(&folding->line_by_path, pair_key(root, node), line))
			return false;
	}
	folding->lines.items[line].weights[column] += weight;
	folding->totals[column] += weight;
	return true;
}

struct thread_root {
	uint32_t root;
	bool is_java;
};

static bool add_summary(struct folding *folding, const struct summary *summary, enum column column,
			struct error *err)
{
	struct thread_root *threads = calloc(summary->threads.count + 1, sizeof *threads);
	bool ok = threads;
	for (size_t i = 0; ok && i < summary->threads.count; i++) {
		const struct summary_thread *thread = &summary->threads.items[i];
		threads[i] = (struct thread_root){ add_root(folding, thread),
						   text_starts_with(thread->comm, "java") };
		ok = threads[i].root != NO_INDEX;
	}

	uint32_t *nodes[2] = { NULL, NULL }; /* as other threads name them, and as a JVM's do */
	for (size_t i = 0; ok && i < summary->rows.count; i++) {
		const struct summary_row *row = &summary->rows.items[i];
		struct thread_root thread = threads[row->thread];
		if (!nodes[thread.is_java]) {
			folding->tree.style.java = thread.is_java;
			nodes[thread.is_java] = call_tree_add(&folding->tree, summary, err);
		}
		ok = nodes[thread.is_java] &&
		     add_weight(folding, thread.root, nodes[thread.is_java][row->stack], column,
				folding->options->count_samples ? row->samples : row->weight);
	}
	free(threads);
	free(nodes[0]);
	free(nodes[1]);
	return ok || FAIL_MEMORY(err);
}

struct line_ranks {
	const struct intern *roots;
	const uint32_t *of_node;
};

static int compare_lines(const void *left, const void *right, void *context)
{
	const struct line_ranks *ranks = context;
	const struct line *a = left, *b = right;
	if (a->root != b->root)
		return strcmp(intern_text(ranks->roots, a->root),
			      intern_text(ranks->roots, b->root));
	return ranks->of_node[a->node] < ranks->of_node[b->node] ? -1 : 1;
}

static bool sort_lines(struct folding *folding)
{
	if (!folding->lines.count)
		return true;
	uint32_t *ranks = line_order_ranks(&folding->tree);
	if (!ranks)
		return false;
	qsort_r(folding->lines.items, folding->lines.count, sizeof(struct line), compare_lines,
		&(struct line_ranks){ &folding->roots, ranks });
	free(ranks);
	return true;
}

/* The text of the line before, of which the next one keeps most. */
struct path {
	struct buffer text; /* each label with a semicolon after it */
	ARRAY(uint32_t) nodes, missing;
};

static bool move_path(struct path *path, const struct call_tree *tree, uint32_t node)
{
	/* Ancestors have lower indexes, so the higher of two nodes is no ancestor of the other. */
	path->missing.count = 0;
	for (;;) {
		uint32_t last =
			path->nodes.count ? path->nodes.items[path->nodes.count - 1] : NO_INDEX;
		if (last == node)
			break;
		if (last + 1 > node + 1) {
			path->text.size -=
				tree->labels.items[tree->nodes.items[last].label].length + 1;
			path->nodes.count--;
		} else if (ARRAY_PUSH(&path->missing, node)) {
			node = tree->nodes.items[node].parent;
		} else {
			return false;
		}
	}
	while (path->missing.count) {
		node = path->missing.items[--path->missing.count];
		struct call_label label = tree->labels.items[tree->nodes.items[node].label];
		buffer_append(&path->text, label.text, label.length);
		buffer_append(&path->text, ";", 1);
		if (!ARRAY_PUSH(&path->nodes, node))
			return false;
	}
	return path->text.data && !path->text.failed;
}

static uint64_t base_weight(const struct folding *folding, const struct line *line)
{
	uint64_t weight = line->weights[COLUMN_BASE];
	if (!folding->options->normalize || !weight)
		return weight;
	return scale_u64(weight, folding->totals[COLUMN_MAIN], folding->totals[COLUMN_BASE]);
}

static bool write_lines(const struct folding *folding, bool with_base, struct output *out,
			struct error *err)
{
	struct path path = { 0 };
	struct buffer *text = &out->buffer;
	bool ok = true;
	for (size_t i = 0; ok && i < folding->lines.count; i++) {
		const struct line *line = &folding->lines.items[i];
		if (!move_path(&path, &folding->tree, line->node)) {
			ok = FAIL_MEMORY(err);
			break;
		}
		struct bytes root = folding->roots.entries.items[line->root];
		buffer_append(text, root.data, root.size);
		buffer_append(text, path.text.data, path.text.size - 1);
		if (with_base) {
			buffer_append(text, " ", 1);
			buffer_append_decimal(text, base_weight(folding, line));
		}
		buffer_append(text, " ", 1);
		buffer_append_decimal(text, line->weights[COLUMN_MAIN]);
		buffer_append(text, "\n", 1);
		ok = output_drain(out, err);
	}
	buffer_free(&path.text);
	free(path.nodes.items);
	free(path.missing.items);
	return ok;
}

bool folded_write(const struct summary *summary, const struct summary *base,
		  const struct folded_options *options, struct output *out, struct error *err)
{
	struct folding folding = { .options = options, .tree = { .style = options->style } };
	folding.tree.style.folded = true;
	bool ok = add_summary(&folding, summary, COLUMN_MAIN, err) &&
		  (!base || add_summary(&folding, base, COLUMN_BASE, err));
	map_free(&folding.line_by_path);
	children_free(&folding.tree.children);
	ok = ok && (sort_lines(&folding) || FAIL_MEMORY(err)) &&
	     write_lines(&folding, base, out, err);

	call_tree_free(&folding.tree);
	intern_free(&folding.roots);
	free(folding.lines.items);
	buffer_free(&folding.text);
	return ok;
}
