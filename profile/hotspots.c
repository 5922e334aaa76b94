#include "profile/hotspots.h"

#include "format/event.h"

#include <stdlib.h>

void hotspots_free(struct hotspots *hotspots)
{
	free(hotspots->functions.items);
	free(hotspots->processes.items);
	free(hotspots->threads.items);
	call_tree_free(&hotspots->tree);
}

static int hottest_function_first(const void *left, const void *right)
{
	const struct hot_function *a = left, *b = right;
	return a->self != b->self ? (a->self > b->self ? -1 : 1) : strcmp(a->name, b->name);
}

static int hottest_process_first(const void *left, const void *right)
{
	const struct hot_process *a = left, *b = right;
	return a->samples != b->samples ? (a->samples > b->samples ? -1 : 1)
	       : a->pid < b->pid	? -1
					: 1;
}

struct node_total {
	uint64_t self;
	bool is_inside; /* the function in question */
};

static uint64_t total_of(const struct call_tree *tree, uint32_t label, struct node_total *nodes)
{
	uint64_t total = 0;
	for (size_t i = 0; i < tree->nodes.count; i++) {
		struct call_node node = tree->nodes.items[i];
		nodes[i].is_inside = node.label == label ||
				     (node.parent != NO_INDEX && nodes[node.parent].is_inside);
		total += nodes[i].is_inside ? nodes[i].self : 0;
	}
	return total;
}

static bool is_wait(const struct summary *summary, const struct summary_row *row)
{
	const struct summary_event *event = &summary->events.items[row->event];
	enum location_kind leaf = summary->locations.items[row->leaf].kind;
	return leaf == LOCATION_BLOCKED || leaf == LOCATION_PREEMPTED ||
	       (event->holds_waits && !strcmp(event->name, WAITS_EVENT_NAME));
}

static bool find_functions(const struct summary *summary, const uint32_t *node_of_row, size_t most,
			   struct hotspots *hotspots)
{
	const struct call_tree *tree = &hotspots->tree;
	for (uint32_t i = 0; i < tree->labels.count; i++)
		if (!ARRAY_PUSH(&hotspots->functions,
				(struct hot_function){ tree->labels.items[i].text, 0, 0, i }))
			return false;
	struct node_total *nodes = calloc(tree->nodes.count + 1, sizeof *nodes);
	if (!nodes)
		return false;

	struct hot_function *functions = hotspots->functions.items;
	for (size_t i = 0; i < summary->rows.count; i++) {
		const struct summary_row *row = &summary->rows.items[i];
		uint32_t node = node_of_row[i];
		uint64_t weight = row->event ? 0 : row->weight;
		nodes[node].self += weight;
		struct hot_function *function = &functions[tree->nodes.items[node].label];
		function->self += weight;
		function->waiting += is_wait(summary, row) ? weight : 0;
		if (summary->locations.items[row->leaf].kind == LOCATION_UNKNOWN_STATE)
			function->unknown += weight;
	}
	qsort(functions, hotspots->functions.count, sizeof *functions, hottest_function_first);
	size_t count = 0;
	for (; count < MIN(most, hotspots->functions.count) && functions[count].self; count++)
		functions[count].total = total_of(tree, functions[count].label, nodes);
	hotspots->functions.count = count;
	free(nodes);
	return true;
}

static bool add_thread(struct hotspots *hotspots, struct map *by_pid,
		       const struct summary_thread *thread, uint64_t samples)
{
	uint32_t index = map_get(by_pid, (uint32_t)thread->pid);
	if (index == NO_INDEX) {
		index = (uint32_t)hotspots->processes.count;
		if (!ARRAY_PUSH(&hotspots->processes,
				(struct hot_process){ thread->pid, thread->comm }) ||
		    !map_put(by_pid, (uint32_t)thread->pid, index))
			return false;
	}
	struct hot_process *process = &hotspots->processes.items[index];
	process->samples += samples;
	if (samples > process->busiest_thread_samples) {
		process->busiest_thread_samples = samples;
		process->comm = thread->comm;
	}
	return true;
}

/* The threads of a process that have one name count as one. */
static bool find_processes(const struct summary *summary, struct hotspots *hotspots)
{
	size_t count = summary->threads.count;
	uint64_t *samples = calloc(count + 1, sizeof *samples);
	struct map by_pid = { 0 }, first_namesakes = { 0 };
	bool ok = samples;
	for (size_t i = 0; ok && i < summary->rows.count; i++)
		samples[summary->rows.items[i].thread] += summary->rows.items[i].samples;
	for (uint32_t i = 0; ok && i < count; i++) {
		const struct summary_thread *thread = &summary->threads.items[i];
		uint64_t key = hash_u64((uintptr_t)thread->comm) ^ (uint32_t)thread->pid;
		uint32_t first = map_get(&first_namesakes, key);
		if (first == NO_INDEX) {
			ok = map_put(&first_namesakes, key, i);
		} else {
			samples[first] += samples[i];
			samples[i] = 0;
		}
	}
	for (size_t i = 0; ok && i < count; i++)
		ok = add_thread(hotspots, &by_pid, &summary->threads.items[i], samples[i]);
	map_free(&first_namesakes);
	if (ok)
		qsort(hotspots->processes.items, hotspots->processes.count,
		      sizeof(struct hot_process), hottest_process_first);
	map_free(&by_pid);
	free(samples);
	return ok;
}

bool hotspots_find(const struct summary *summary, size_t most_functions, struct hotspots *hotspots,
		   struct error *err)
{
	if (!summary->rows.count)
		return true;
	hotspots->tree.labels.style.folded = true;
	hotspots->tree.labels.style.finds_waiters = summary->events.items[0].holds_waits;
	uint32_t *nodes = call_tree_add(&hotspots->tree, summary, err);
	for (size_t i = 0; nodes && i < summary->rows.count; i++)
		if (is_wait(summary, &summary->rows.items[i]))
			nodes[i] = call_tree_waiter(&hotspots->tree, nodes[i]);
	bool ok = nodes &&
		  thread_shares_find(summary, &hotspots->tree, nodes, &hotspots->threads) &&
		  find_functions(summary, nodes, most_functions, hotspots) &&
		  find_processes(summary, hotspots);
	free(nodes);
	return ok || FAIL_MEMORY(err);
}
