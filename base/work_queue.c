#include "base/work_queue.h"

#include "base/parallel.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

struct worker {
	struct work_queue *queue;
	pthread_t thread;
};

struct work_queue {
	/* The owner's. It is worker 0. */
	unsigned jobs, started;
	size_t count;
	struct worker workers[MOST_JOBS];

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t task_added, oldest_done;
	struct task *oldest, *newest, *unstarted;
	size_t unstarted_count, idle_threads;
	bool is_closing;
};

struct work_queue *work_queue_new(unsigned jobs, struct error *err)
{
	struct work_queue *queue = malloc(sizeof *queue);
	if (queue)
		*queue = (struct work_queue){ .jobs = MIN(jobs, MOST_JOBS),
					      .started = 1,
					      .lock = PTHREAD_MUTEX_INITIALIZER,
					      .task_added = PTHREAD_COND_INITIALIZER,
					      .oldest_done = PTHREAD_COND_INITIALIZER };
	else
		error_set_no_memory(err);
	return queue;
}

void work_queue_free(struct work_queue *queue)
{
	if (!queue)
		return;
	pthread_mutex_lock(&queue->lock);
	queue->is_closing = true;
	pthread_cond_broadcast(&queue->task_added);
	pthread_mutex_unlock(&queue->lock);
	for (unsigned i = 1; i < queue->started; i++)
		pthread_join(queue->workers[i].thread, NULL);
	pthread_cond_destroy(&queue->task_added);
	pthread_cond_destroy(&queue->oldest_done);
	pthread_mutex_destroy(&queue->lock);
	free(queue);
}

/* Called with the lock, which it gives up while the task runs. */
static void run_next(struct work_queue *queue, unsigned worker)
{
	struct task *task = queue->unstarted;
	queue->unstarted = task->next;
	queue->unstarted_count--;
	pthread_mutex_unlock(&queue->lock);
	task->ok = task->run(task, worker, &task->error);
	pthread_mutex_lock(&queue->lock);
	task->is_done = true;
	if (task == queue->oldest)
		pthread_cond_signal(&queue->oldest_done);
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	struct work_queue *queue = worker->queue;
	pthread_mutex_lock(&queue->lock);
	while (!queue->is_closing) {
		if (queue->unstarted) {
			run_next(queue, (unsigned)(worker - queue->workers));
			continue;
		}
		queue->idle_threads++;
		pthread_cond_wait(&queue->task_added, &queue->lock);
		queue->idle_threads--;
	}
	pthread_mutex_unlock(&queue->lock);
	return NULL;
}

/* musl's default is 128 KB, too little for the recursion of libdw and the demangler. */
static bool create_with_deep_stack(struct worker *worker)
{
	pthread_attr_t attributes;
	size_t size = 0;
	if (pthread_attr_init(&attributes))
		return false;
	pthread_attr_getstacksize(&attributes, &size);
	bool created = !pthread_attr_setstacksize(&attributes, MAX(size, (size_t)2 << 20)) &&
		       !pthread_create(&worker->thread, &attributes, work, worker);
	pthread_attr_destroy(&attributes);
	return created;
}

/* With all signals blocked, so that they stay with the program's own threads. */
static void start_thread(struct work_queue *queue)
{
	struct worker *worker = &queue->workers[queue->started];
	worker->queue = queue;
	sigset_t all, saved;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	if (!create_with_deep_stack(worker))
		queue->jobs = queue->started;
	else
		queue->started++;
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
}

void work_queue_add(struct work_queue *queue, struct task *task)
{
	task->next = NULL;
	task->is_done = false;
	queue->count++;
	pthread_mutex_lock(&queue->lock);
	*(queue->oldest ? &queue->newest->next : &queue->oldest) = task;
	queue->newest = task;
	if (!queue->unstarted)
		queue->unstarted = task;
	bool lacks_thread = ++queue->unstarted_count > queue->idle_threads;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->task_added);
	if (lacks_thread && queue->started < queue->jobs)
		start_thread(queue);
}

size_t work_queue_count(const struct work_queue *queue)
{
	return queue->count;
}

static struct task *take(struct work_queue *queue, bool may_wait)
{
	pthread_mutex_lock(&queue->lock);
	struct task *task = queue->oldest;
	may_wait |= queue->jobs == 1; /* nobody else will run it */
	while (may_wait && task && !task->is_done) {
		if (queue->unstarted)
			run_next(queue, 0);
		else
			pthread_cond_wait(&queue->oldest_done, &queue->lock);
	}
	bool is_done = task && task->is_done;
	if (is_done)
		queue->oldest = task->next;
	pthread_mutex_unlock(&queue->lock);
	queue->count -= is_done;
	return is_done ? task : NULL;
}

struct task *work_queue_take(struct work_queue *queue)
{
	return take(queue, true);
}

struct task *work_queue_take_if_done(struct work_queue *queue)
{
	return take(queue, false);
}

struct task *work_queue_take_within(struct work_queue *queue, unsigned milliseconds)
{
	struct timespec until;
	clock_gettime(CLOCK_REALTIME, &until);
	uint64_t nanoseconds = (uint64_t)until.tv_nsec + (uint64_t)milliseconds * 1000000;
	until.tv_sec += (time_t)(nanoseconds / 1000000000);
	until.tv_nsec = (long)(nanoseconds % 1000000000);
	pthread_mutex_lock(&queue->lock);
	for (bool is_late = queue->jobs == 1; !is_late && queue->oldest && !queue->oldest->is_done;)
		is_late = pthread_cond_timedwait(&queue->oldest_done, &queue->lock, &until);
	pthread_mutex_unlock(&queue->lock);
	return take(queue, false);
}
