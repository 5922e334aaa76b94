#include "profile/hotspots.h"

#include <stdlib.h>

void hotspots_free(struct hotspots *hotspots)
{
	drop_ranking(&hotspots->functions);
	free(hotspots->processes.items);
	free(hotspots->threads.items);
}

static int hottest_process_first(const void *left, const void *right)
{
	const struct hot_process *a = left, *b = right;
	return a->samples != b->samples ? (a->samples > b->samples ? -1 : 1)
	       : a->pid < b->pid	? -1
					: 1;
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
		ok = !samples[i] ||
		     add_thread(hotspots, &by_pid, &summary->threads.items[i], samples[i]);
	map_free(&first_namesakes);
	if (ok && hotspots->processes.count)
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
	struct ranking *functions = &hotspots->functions;
	const char **owners = (const char **)calloc(summary->rows.count, sizeof *owners);
	bool ok = owners && ranking_make_with_owners(functions, summary, owners, err) &&
		  thread_shares_find(summary, owners, &hotspots->threads) &&
		  find_processes(summary, hotspots);
	free((void *)owners);
	functions->count = MIN(functions->count, most_functions);
	while (functions->count && !functions->items[functions->count - 1].self)
		functions->count--;
	return ok || FAIL_MEMORY(err);
}
