#include "profile/resolver_pool.h"

#include "base/parallel.h"
#include "base/threshold.h"
#include "base/work_queue.h"

#include <stdlib.h>

enum {
	WAITING_FOR_EACH_JOB = 4, /* tasks */
	/* Samples in a task. The first bounds the output that waits. */
	MOST_WITH_OUTPUT = THRESHOLD(128, 3),
	MOST_IN_TASK = THRESHOLD(2048, 3),
};

struct sample_task {
	struct task task;
	struct resolver_pool *pool;
	struct sample_task *next; /* among the spares, or the leftovers */
	struct batch *batch;
	ARRAY(struct settled_sample) settled; /* none if the batch needs no settling */
	struct arena joined_chains;
	uint64_t first_time;
	struct buffer output;
};

struct resolver_pool {
	const struct resolver_setup *setup;
	const struct sink *ordered_sink; /* or NULL */
	struct batch_pool *batches;
	unsigned jobs;
	struct resolver *resolvers[MOST_JOBS]; /* each is made by its worker */

	struct work_queue *queue;
	struct sample_task *filling, *spares, *leftovers;
	bool has_failed;
	struct error failure;
};

struct resolver_pool *resolver_pool_new(const struct resolver_setup *setup, unsigned jobs,
					struct batch_pool *batches, struct error *err)
{
	struct resolver_pool *pool = calloc(1, sizeof *pool);
	if (!pool || !(pool->queue = work_queue_new(jobs, err))) {
		free(pool);
		error_set_no_memory(err);
		return NULL;
	}
	pool->setup = setup;
	pool->batches = batches;
	pool->jobs = MIN(jobs, MOST_JOBS);
	for (size_t i = 0; i < setup->sink_count; i++)
		if (setup->sinks[i].needs_order)
			pool->ordered_sink = &setup->sinks[i];
	return pool;
}

static bool run_samples(struct resolver_pool *pool, unsigned worker, const struct sample_run *run,
			struct error *err)
{
	struct resolver **resolver = &pool->resolvers[worker];
	return (*resolver || (*resolver = resolver_new(pool->setup, worker, err))) &&
	       resolver_run(*resolver, run, err);
}

static bool run_task(struct task *generic, unsigned worker, struct error *err)
{
	struct sample_task *task = (struct sample_task *)generic;
	struct sample_run run = { task->settled.count ? NULL : task->batch, task->settled.items,
				  task->settled.count, task->first_time, &task->output };
	return run_samples(task->pool, worker, &run, err) &&
	       (!task->output.failed || FAIL_MEMORY(err));
}

static struct sample_task *start_task(struct resolver_pool *pool, struct batch *batch)
{
	struct sample_task *task = pool->spares;
	if (task)
		pool->spares = task->next;
	else if (!(task = calloc(1, sizeof *task)))
		return NULL;
	task->task.run = run_task;
	task->pool = pool;
	task->batch = batch;
	return task;
}

static void prepend(struct sample_task **list, struct sample_task *task)
{
	task->next = *list;
	*list = task;
}

static void make_spare(struct resolver_pool *pool, struct sample_task *task)
{
	batch_give_back(pool->batches, task->batch);
	arena_free(&task->joined_chains);
	task->batch = NULL;
	task->settled.count = task->output.size = 0;
	prepend(&pool->spares, task);
}

static void retire(struct resolver_pool *pool, struct sample_task *task)
{
	const struct sink *sink = pool->ordered_sink;
	if (!pool->has_failed && !task->task.ok) {
		pool->has_failed = true;
		pool->failure = task->task.error;
	}
	if (!pool->has_failed && task->output.size && sink && sink->put)
		pool->has_failed = !sink->put(
			sink->context, (struct bytes){ task->output.data, task->output.size },
			&pool->failure);
	if (pool->has_failed)
		prepend(&pool->leftovers, task);
	else
		make_spare(pool, task);
}

/* Takes back what is done, and works until no more than `most_waiting` tasks are out. */
static bool take_back(struct resolver_pool *pool, size_t most_waiting, struct error *err)
{
	struct task *task;
	while ((task = work_queue_count(pool->queue) > most_waiting
			       ? work_queue_take(pool->queue)
			       : work_queue_take_if_done(pool->queue)))
		retire(pool, (struct sample_task *)task);
	if (pool->has_failed)
		*err = pool->failure;
	return !pool->has_failed;
}

static bool submit(struct resolver_pool *pool, struct sample_task *task, struct error *err)
{
	work_queue_add(pool->queue, &task->task);
	return take_back(pool, pool->jobs > 1 ? WAITING_FOR_EACH_JOB * pool->jobs : 0, err);
}

static bool submit_filling(struct resolver_pool *pool, struct error *err)
{
	struct sample_task *task = pool->filling;
	pool->filling = NULL;
	if (task && !task->settled.count)
		make_spare(pool, task);
	return !task || !task->batch || submit(pool, task, err);
}

bool resolver_pool_drain(struct resolver_pool *pool, struct error *err)
{
	bool was_submitted = submit_filling(pool, err);
	return take_back(pool, 0, err) && was_submitted;
}

void resolver_pool_free(struct resolver_pool *pool)
{
	if (!pool)
		return;
	pool->has_failed = true; /* so that nothing more is put */
	for (struct task *task; (task = work_queue_take(pool->queue));)
		retire(pool, (struct sample_task *)task);
	work_queue_free(pool->queue);
	if (pool->filling)
		make_spare(pool, pool->filling);
	for (struct sample_task *task; (task = pool->leftovers);) {
		pool->leftovers = task->next;
		make_spare(pool, task);
	}
	for (struct sample_task *task; (task = pool->spares); free(task)) {
		pool->spares = task->next;
		free(task->settled.items);
		buffer_free(&task->output);
	}
	for (unsigned i = 0; i < pool->jobs; i++)
		resolver_free(pool->resolvers[i]);
	free(pool);
}

bool resolver_pool_add_batch(struct resolver_pool *pool, struct batch *batch, uint64_t first_time,
			     struct error *err)
{
	struct sample_task *task = start_task(pool, batch);
	if (!task) {
		batch_give_back(pool->batches, batch);
		return FAIL_MEMORY(err);
	}
	task->first_time = first_time;
	return submit(pool, task, err);
}

static bool is_full(const struct resolver_pool *pool, const struct raw_record *raw,
		    uint64_t first_time)
{
	const struct sample_task *task = pool->filling;
	return !batch_has_room(task->batch, raw) || task->first_time != first_time ||
	       task->joined_chains.total >= BATCH_CAPACITY ||
	       task->settled.count >= (pool->ordered_sink ? MOST_WITH_OUTPUT : MOST_IN_TASK);
}

bool resolver_pool_add(struct resolver_pool *pool, const struct settled_sample *samples,
		       size_t count, uint64_t first_time, struct error *err)
{
	const struct timed_record *record = samples->record;
	if (pool->filling && is_full(pool, &record->raw, first_time) && !submit_filling(pool, err))
		return false;
	if (!pool->filling && !(pool->filling = start_task(pool, NULL)))
		return FAIL_MEMORY(err);
	struct sample_task *task = pool->filling;
	struct words chain = samples->joined_chain;
	if ((!task->batch && !(task->batch = batch_take(pool->batches, &record->raw))) ||
	    !ARRAY_RESERVE(&task->settled, task->settled.count + count) ||
	    (chain.count &&
	     !(chain.data = arena_copy(&task->joined_chains, chain.data, 8 * chain.count))))
		return FAIL_MEMORY(err);

	task->first_time = first_time;
	record = batch_add(task->batch, &record->raw, record->moment);
	for (size_t i = 0; i < count; i++) {
		struct settled_sample *copy = &task->settled.items[task->settled.count++];
		*copy = samples[i];
		copy->record = record;
		copy->joined_chain = chain;
	}
	return true;
}

bool resolver_pool_run_now(struct resolver_pool *pool, const struct timed_record *sample,
			   uint64_t first_time, struct error *err)
{
	struct sample_run run = { .samples = &(struct settled_sample){ .record = sample },
				  .count = 1,
				  .first_time = first_time };
	return run_samples(pool, 0, &run, err);
}

void resolver_pool_drop_caches(struct resolver_pool *pool)
{
	for (unsigned i = 0; i < pool->jobs; i++)
		if (pool->resolvers[i])
			resolver_drop_caches(pool->resolvers[i]);
}

void resolver_pool_forget_locations(struct resolver_pool *pool)
{
	for (unsigned i = 0; i < pool->jobs; i++)
		if (pool->resolvers[i])
			resolver_forget_locations(pool->resolvers[i]);
}

void resolver_pool_visit_leftovers(const struct resolver_pool *pool,
				   void (*visit)(void *context, const struct batch *batch),
				   void *context)
{
	for (const struct sample_task *task = pool->leftovers; task; task = task->next)
		visit(context, task->batch);
}

bool resolver_pool_finish(struct resolver_pool *pool, struct error *err)
{
	struct stack_table tables[MOST_JOBS] = { 0 };
	for (unsigned i = 0; i < pool->jobs; i++)
		if (pool->resolvers[i])
			tables[i] = resolver_take_table(pool->resolvers[i]);
	bool ok = true;
	for (size_t i = 0; ok && i < pool->setup->sink_count; i++) {
		const struct sink *sink = &pool->setup->sinks[i];
		ok = !sink->finish || sink->finish(sink->context, tables, pool->jobs, err);
	}
	for (unsigned i = 0; i < pool->jobs; i++)
		stack_table_free(&tables[i]);
	return ok;
}
