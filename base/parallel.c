#include "base/parallel.h"

#include "base/work_queue.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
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

struct loop {
	bool (*body)(void *context, size_t index, struct error *err);
	void *context;
	size_t count;
	atomic_size_t next;
};

/* One thread's share of a loop. */
struct loop_share {
	struct task task;
	struct loop *loop;
	size_t index; /* the last that it began */
};

static bool run_share(struct task *task, unsigned worker, struct error *err)
{
	(void)worker;
	struct loop_share *share = (struct loop_share *)task;
	struct loop *loop = share->loop;
	while ((share->index = loop->next++) < loop->count) {
		if (!loop->body(loop->context, share->index, err)) {
			loop->next = loop->count;
			return false;
		}
	}
	return true;
}

bool parallel_for(unsigned jobs, size_t count,
		  bool (*body)(void *context, size_t index, struct error *err), void *context,
		  struct error *err)
{
	struct loop loop = { body, context, count };
	jobs = (unsigned)MIN(MIN(jobs, count), MOST_JOBS);
	if (jobs < 2)
		return run_share(&(struct loop_share){ .loop = &loop }.task, 0, err);

	struct loop_share *shares = calloc(jobs, sizeof *shares);
	struct work_queue *queue = shares ? work_queue_new(jobs, err) : NULL;
	bool ok = queue || FAIL_MEMORY(err);
	for (unsigned i = 0; queue && i < jobs; i++) {
		shares[i].task.run = run_share;
		shares[i].loop = &loop;
		work_queue_add(queue, &shares[i].task);
	}
	size_t first_failed = SIZE_MAX;
	for (unsigned i = 0; queue && i < jobs; i++) {
		if (!work_queue_take(queue)->ok && shares[i].index < first_failed) {
			first_failed = shares[i].index;
			*err = shares[i].task.error;
			ok = false;
		}
	}
	work_queue_free(queue);
	free(shares);
	return ok;
}
