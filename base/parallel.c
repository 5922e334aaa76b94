#include "base/parallel.h"

#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
	MOST_THREADS = 64,
	ADDRESS_SPACE_PER_JOB = 192 << 20,
};

unsigned parallel_available(void)
{
	cpu_set_t allowed;
	if (!sched_getaffinity(0, sizeof allowed, &allowed))
		return (unsigned)CPU_COUNT(&allowed);
	long online = sysconf(_SC_NPROCESSORS_ONLN);
	return (unsigned)MAX(online, 1);
}

unsigned parallel_affordable(unsigned jobs)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_AS, &limit))
		return jobs;
	return (unsigned)MIN(jobs, MAX(limit.rlim_cur / ADDRESS_SPACE_PER_JOB, 1));
}

bool parallel_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
	sigset_t all, saved;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	bool started = !pthread_create(thread, NULL, run, argument);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	return started;
}

struct shared_work {
	pthread_mutex_t lock;
	size_t next, end;
	size_t first_failed;
	bool (*task)(void *context, size_t index, struct error *err);
	void *context;
	struct error *err;
};

static void *work(void *argument)
{
	struct shared_work *shared = argument;
	struct error err;
	pthread_mutex_lock(&shared->lock);
	while (shared->next < MIN(shared->end, shared->first_failed)) {
		size_t index = shared->next++;
		pthread_mutex_unlock(&shared->lock);
		bool ok = shared->task(shared->context, index, &err);
		pthread_mutex_lock(&shared->lock);
		if (!ok && index < shared->first_failed) {
			shared->first_failed = index;
			*shared->err = err;
		}
	}
	pthread_mutex_unlock(&shared->lock);
	return NULL;
}

bool parallel_for(unsigned jobs, size_t count,
		  bool (*task)(void *context, size_t index, struct error *err), void *context,
		  struct error *err)
{
	struct shared_work shared = {
		PTHREAD_MUTEX_INITIALIZER, 0, count, SIZE_MAX, task, context, err
	};
	pthread_t threads[MOST_THREADS];
	size_t started = 0;
	while (started + 1 < MIN(MIN(jobs, count), MOST_THREADS) &&
	       parallel_start(&threads[started], work, &shared))
		started++;
	work(&shared);
	while (started)
		pthread_join(threads[--started], NULL);
	pthread_mutex_destroy(&shared.lock);
	return shared.first_failed == SIZE_MAX;
}
