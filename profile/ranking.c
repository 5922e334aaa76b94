#include "profile/ranking.h"

#include "base/text.h"
#include "profile/waiters.h"

#include <stdlib.h>

/* A key is the index of a row of the ranking, until that is sorted. */
struct ranker {
	struct ranking *ranking;
	const struct summary *summary;
	struct location_labels labels;
	uint32_t *keys;	   /* beside the items of `labels` */
	uint32_t *seen_in; /* for each key: the last stack that counted for it, plus one */
	struct buffer text;
};

void drop_ranking(struct ranking *ranking)
{
	free(ranking->items);
	frame_labels_free(&ranking->labels);
	intern_free(&ranking->names);
}

/* Keys. Each function gives NO_INDEX when memory runs out. */

static void append_printable(struct ranker *ranker, const char *text)
{
	text_append_printable(&ranker->text, text, strlen(text));
}

/* `text` holds the name, and may go on after a NUL with whatever tells namesakes apart. */
static uint32_t add_key(struct ranker *ranker, struct ranked row)
{
	struct ranking *ranking = ranker->ranking;
	struct buffer *text = &ranker->text;
	uint32_t key =
		text->failed ? NO_INDEX : intern_add(&ranking->names, text->data, text->size);
	text->size = 0;
	if (key != ranking->count)
		return key;
	row.name = intern_text(&ranking->names, key);
	return ARRAY_PUSH(ranking, row) ? key : NO_INDEX;
}

const char *ranking_module_of(const struct summary *summary,
			      const struct summary_location *location, const char *label)
{
	if (location->module != NO_INDEX && summary->modules.items[location->module].name[0])
		return summary->modules.items[location->module].name;
	if (location->kind >= LOCATION_TRUNCATED)
		return location->kind == LOCATION_THREAD ? HIDDEN_FRAMES_NAME : label;
	return location->kind == LOCATION_KERNEL ? "[kernel]" : "[unknown]";
}

static uint32_t key_of_module(struct ranker *ranker, const struct summary_location *location,
			      const char *label, struct ranked row)
{
	append_printable(ranker, ranking_module_of(ranker->summary, location, label));
	return add_key(ranker, (struct ranked){ .is_marker = row.is_marker });
}

static uint32_t key_of_line(struct ranker *ranker, const struct source_frame *frame,
			    const char *label, struct ranked row)
{
	row.function = label;
	if (frame && frame->file && frame->line) {
		row.file = frame->file;
		row.line = frame->line;
		append_printable(ranker, text_base_name(row.file));
		buffer_printf(&ranker->text, ":%u%c%s%c", row.line, 0, row.file, 0);
	}
	buffer_append_text(&ranker->text, label);
	return add_key(ranker, row);
}

static bool key_location(struct ranker *ranker, enum rank_by by, uint32_t index)
{
	const struct summary *summary = ranker->summary;
	const struct summary_location *location = &summary->locations.items[index];
	struct ranked row = { .is_marker = location->kind >= LOCATION_TRUNCATED };
	row.is_thread = location->kind == LOCATION_THREAD;
	row.is_unnamed = !row.is_marker && !location->frame_count;
	if (location->module != NO_INDEX && summary->modules.items[location->module].name[0])
		row.module = summary->modules.items[location->module].name;

	uint32_t start = ranker->labels.starts[index], end = ranker->labels.starts[index + 1];
	for (uint32_t i = start; i < end; i++) {
		uint32_t key = ranker->labels.items[i];
		const char *label = row.name = ranker->ranking->labels.items[key].text;
		const struct source_frame *frame = summary_frame_at(summary, location, i - start);
		if (by == RANK_BY_LINE)
			key = key_of_line(ranker, frame, label, row);
		else if (by == RANK_BY_MODULE)
			key = i > start ? ranker->keys[start]
					: key_of_module(ranker, location, label, row);
		else if (key == ranker->ranking->count && !ARRAY_PUSH(ranker->ranking, row))
			key = NO_INDEX; /* labels are numbered in this same order */
		if (key >= ranker->ranking->count)
			return false;
		ranker->keys[i] = key;

		struct ranked *known = &ranker->ranking->items[key];
		known->is_thread &= row.is_thread; /* a function may have its thread's name */
		if (by != RANK_BY_MODULE && row.module && row.module != known->module) {
			int order = known->module ? strcmp(row.module, known->module) : 0;
			known->is_in_several_modules |= order != 0;
			known->module = order > 0 ? known->module : row.module;
		}
	}
	return true;
}

static bool key_locations(struct ranker *ranker, enum rank_by by, struct error *err)
{
	const struct summary *summary = ranker->summary;
	struct frame_labels *labels = &ranker->ranking->labels;
	labels->style.joins_kinds = true;
	labels->style.finds_waiters = summary->events.items[0].holds_waits;
	if (!frame_labels_add_locations(labels, summary, &ranker->labels, err))
		return false;
	bool ok = (ranker->keys = array_new_table(ranker->labels.count + 1, sizeof(uint32_t)));
	for (uint32_t i = 0; ok && i < summary->locations.count; i++)
		ok = key_location(ranker, by, i);
	return (ok && (ranker->seen_in = calloc(ranker->ranking->count + 1, sizeof(uint32_t)))) ||
	       FAIL_MEMORY(err);
}

/* Weights. */

uint32_t ranking_owner_of(const struct summary *summary, const struct frame_labels *names,
			  const struct location_labels *labels, const struct summary_row *row)
{
	uint32_t owner = labels->starts[row->leaf + 1] - 1;
	if (row_state(summary, row) == ROW_RUNNING)
		return owner;
	struct location_list callers = summary->callers.items[row->callers];
	for (uint32_t location = row->leaf;; location = callers.items[--callers.count]) {
		for (uint32_t i = labels->starts[location + 1]; i-- > labels->starts[location];)
			if (!names->items[labels->items[owner = i]].only_waits)
				return owner;
		if (!callers.count)
			return owner;
	}
}

/* As an index in `keys`. */
static uint32_t owner_of(const struct ranker *ranker, const struct summary_row *row)
{
	return ranking_owner_of(ranker->summary, &ranker->ranking->labels, &ranker->labels, row);
}

static void add_own(struct ranked *ranked, const struct summary *summary,
		    const struct summary_row *row)
{
	ranked->self += row->weight;
	ranked->self_samples += row->samples;
	if (!summary->events.items[0].holds_waits)
		return;
	enum row_state state = row_state(summary, row);
	ranked->waiting += state == ROW_BLOCKED || state == ROW_PREEMPTED ? row->weight : 0;
	ranked->preempted += state == ROW_PREEMPTED ? row->weight : 0;
	ranked->unknown += state == ROW_UNKNOWN ? row->weight : 0;
}

static void add_once(struct ranker *ranker, uint32_t key, uint32_t stack, uint64_t weight)
{
	if (ranker->seen_in[key] != stack + 1)
		ranker->ranking->items[key].total += weight;
	ranker->seen_in[key] = stack + 1;
}

static void add_owners(struct ranker *ranker, const char **owners)
{
	const struct summary *summary = ranker->summary;
	for (size_t i = 0; i < summary->rows.count; i++) {
		const struct summary_row *row = &summary->rows.items[i];
		if (row->event)
			continue;
		struct ranked *owner = &ranker->ranking->items[ranker->keys[owner_of(ranker, row)]];
		add_own(owner, summary, row);
		if (owners)
			owners[i] = owner->name;
	}
}

struct __attribute__((packed, aligned(4))) weighed_leaf {
	uint64_t weight;
	uint32_t location;
};

static void add_leaf(struct ranker *ranker, struct weighed_leaf leaf, uint32_t callers)
{
	const uint32_t *start = &ranker->labels.starts[leaf.location];
	for (uint32_t i = start[0]; i < start[1]; i++) {
		uint32_t key = ranker->keys[i], earlier = start[0];
		while (ranker->keys[earlier] != key)
			earlier++;
		if (earlier == i && ranker->seen_in[key] != callers + 1)
			ranker->ranking->items[key].total += leaf.weight;
	}
}

static void add_family(struct ranker *ranker, uint32_t callers, const struct weighed_leaf *leaves,
		       size_t count)
{
	struct location_list list = ranker->summary->callers.items[callers];
	uint64_t weight = 0;
	for (size_t i = 0; i < count; i++)
		weight += leaves[i].weight;
	for (size_t i = 0; count && i < list.count; i++) {
		const uint32_t *start = &ranker->labels.starts[list.items[i]];
		for (uint32_t j = start[0], end = start[1]; j < end; j++)
			add_once(ranker, ranker->keys[j], callers, weight);
	}
	for (size_t i = 0; i < count; i++)
		add_leaf(ranker, leaves[i], callers);
}

/* Rows are sorted by their callers, so that each list of those is walked once. */
static bool add_totals(struct ranker *ranker)
{
	const struct summary *summary = ranker->summary;
	const struct summary_row *rows = summary->rows.items;
	uint32_t *ends = array_new_table(summary->callers.count + 1, sizeof *ends);
	struct weighed_leaf *leaves = array_new_table(summary->rows.count, sizeof *leaves);
	bool ok = ends && leaves;
	for (size_t i = 0; ok && i < summary->rows.count; i++)
		ends[rows[i].callers + 1] += !rows[i].event;
	for (size_t i = 1; ok && i < summary->callers.count; i++)
		ends[i] += ends[i - 1];
	for (size_t i = 0; ok && i < summary->rows.count; i++)
		if (!rows[i].event)
			leaves[ends[rows[i].callers]++] =
				(struct weighed_leaf){ rows[i].weight, rows[i].leaf };
	for (uint32_t i = 0, first = 0; ok && i < summary->callers.count; first = ends[i++])
		add_family(ranker, i, leaves + first, ends[i] - first);
	free(ends);
	free(leaves);
	return ok;
}

/* Threads and processes. Each goes by the name under which it has most weight. */

/* Then the threads of one name count as one. */
static bool lacks_ids(const struct ranked *ranked)
{
	return ranked->pid == -1 && ranked->tid == -1;
}

/* `part` has the weights of one of the summary's threads: an id under one name. */
static bool add_thread(struct ranker *ranker, enum rank_by by, const struct summary_thread *thread,
		       const struct ranked *part)
{
	struct ranked ids = { .pid = thread->pid, .tid = by == RANK_BY_THREAD ? thread->tid : -1 };
	buffer_append_uint(&ranker->text, pair_key(ids.pid, ids.tid), 8);
	buffer_append_text(&ranker->text, lacks_ids(&ids) ? thread->comm : "");
	uint32_t key = add_key(ranker, ids);
	if (key >= ranker->ranking->count)
		return false;
	struct ranked *ranked = &ranker->ranking->items[key];
	ranked->self += part->self;
	ranked->self_samples += part->self_samples;
	ranked->waiting += part->waiting;
	ranked->preempted += part->preempted;
	ranked->unknown += part->unknown;
	/* Until the end, `total` is the weight under the name that leads. */
	if (!ranked->comm || part->self > ranked->total ||
	    (part->self == ranked->total && strcmp(thread->comm, ranked->comm) < 0)) {
		ranked->total = part->self;
		ranked->comm = thread->comm;
	}
	return true;
}

static bool add_threads(struct ranker *ranker, enum rank_by by)
{
	const struct summary *summary = ranker->summary;
	struct ranked *parts = calloc(summary->threads.count, sizeof *parts);
	bool ok = parts;
	for (size_t i = 0; ok && i < summary->rows.count; i++)
		if (!summary->rows.items[i].event)
			add_own(&parts[summary->rows.items[i].thread], summary,
				&summary->rows.items[i]);
	for (size_t i = 0; ok && i < summary->threads.count; i++)
		ok = add_thread(ranker, by, &summary->threads.items[i], &parts[i]);
	free(parts);
	for (size_t i = 0; ok && i < ranker->ranking->count; i++) {
		struct ranked *ranked = &ranker->ranking->items[i];
		ranker->text.size = 0;
		append_printable(ranker, thread_name_of(ranked->comm));
		if (!lacks_ids(ranked))
			buffer_printf(&ranker->text, "-%d", ranked->pid);
		if (!lacks_ids(ranked) && by == RANK_BY_THREAD)
			buffer_printf(&ranker->text, "/%d", ranked->tid);
		ranked->name = intern_keep(&ranker->ranking->names, buffer_text(&ranker->text));
		ranked->total = ranked->self;
		ok = ranked->name && !ranker->text.failed;
	}
	return ok;
}

/* Calls. */

static void add_calls(struct ranker *ranker, uint32_t index, uint32_t function,
		      enum call_direction direction)
{
	const struct summary_row *row = &ranker->summary->rows.items[index];
	struct location_list callers = ranker->summary->callers.items[row->callers];
	uint32_t owner = owner_of(ranker, row), caller = NO_INDEX, of_owner = NO_INDEX;
	for (size_t i = 0; i <= callers.count; i++) {
		const uint32_t *start =
			&ranker->labels.starts[i < callers.count ? callers.items[i] : row->leaf];
		for (uint32_t j = start[0]; j < start[1]; caller = ranker->keys[j++]) {
			uint32_t callee = ranker->keys[j];
			uint32_t other = (direction == CALLERS ? callee : caller) != function
						 ? NO_INDEX
					 : direction == CALLERS ? caller
								: callee;
			if (other != NO_INDEX)
				add_once(ranker, other, index, row->weight);
			if (direction == CALLERS && callee == function && caller == NO_INDEX)
				ranker->ranking->without_caller += row->weight;
			of_owner = j == owner ? other : of_owner; /* the last, in a recursion */
		}
	}
	if (of_owner != NO_INDEX)
		add_own(&ranker->ranking->items[of_owner], ranker->summary, row);
}

/* Order. */

static int by_name(const struct ranked *a, const struct ranked *b)
{
	int order = strcmp(a->name, b->name);
	if (!order && a->file && b->file && !(order = strcmp(a->function, b->function)))
		order = strcmp(a->file, b->file);
	return order;
}

static int largest_self_first(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;
	if (a->self != b->self)
		return a->self > b->self ? -1 : 1;
	return a->self || a->total == b->total ? by_name(a, b) : a->total > b->total ? -1 : 1;
}

static int largest_total_first(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;
	return a->total != b->total ? (a->total > b->total ? -1 : 1) : largest_self_first(a, b);
}

/* Frees the ranker, and passes `ok` on. */
static bool finish(struct ranker *ranker, bool ok)
{
	struct ranking *ranking = ranker->ranking;
	size_t kept = 0;
	for (size_t i = 0; ok && i < ranking->count; i++)
		if (ranking->items[i].total || ranking->items[i].self_samples)
			ranking->items[kept++] = ranking->items[i];
	if ((ranking->count = kept))
		qsort(ranking->items, kept, sizeof *ranking->items, largest_self_first);
	location_labels_free(&ranker->labels);
	free(ranker->keys);
	free(ranker->seen_in);
	buffer_free(&ranker->text);
	return ok;
}

void ranking_sort_by_total(struct ranking *ranking)
{
	if (ranking->count)
		qsort(ranking->items, ranking->count, sizeof *ranking->items, largest_total_first);
}

static bool rank(struct ranking *ranking, const struct summary *summary, enum rank_by by,
		 bool has_totals, const char **owners, struct error *err)
{
	struct ranker ranker = { ranking, summary };
	bool ok = true;
	if (summary->rows.count && (by == RANK_BY_THREAD || by == RANK_BY_PROCESS)) {
		ok = add_threads(&ranker, by) || FAIL_MEMORY(err);
	} else if (summary->rows.count && (ok = key_locations(&ranker, by, err))) {
		add_owners(&ranker, owners);
		ok = !has_totals || add_totals(&ranker) || FAIL_MEMORY(err);
	}
	return finish(&ranker, ok);
}

bool ranking_make_without_totals(struct ranking *ranking, const struct summary *summary,
				 enum rank_by by, struct error *err)
{
	return rank(ranking, summary, by, false, NULL, err);
}

bool ranking_make(struct ranking *ranking, const struct summary *summary, enum rank_by by,
		  struct error *err)
{
	return rank(ranking, summary, by, true, NULL, err);
}

bool ranking_make_with_owners(struct ranking *ranking, const struct summary *summary,
			      const char **owners, struct error *err)
{
	ranking->labels.style.folded = true;
	return rank(ranking, summary, RANK_BY_FUNCTION, true, owners, err);
}

bool ranking_make_of_calls(struct ranking *ranking, const struct summary *summary,
			   const char *function, enum call_direction direction, struct error *err)
{
	struct ranker ranker = { ranking, summary };
	bool ok = !summary->rows.count || key_locations(&ranker, RANK_BY_FUNCTION, err);
	uint32_t key = intern_find(&ranking->labels.keys, function, strlen(function));
	for (uint32_t i = 0; ok && key != NO_INDEX && i < summary->rows.count; i++)
		if (!summary->rows.items[i].event)
			add_calls(&ranker, i, key, direction);
	return finish(&ranker, ok);
}
