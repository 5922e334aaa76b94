#include "base/work_queue.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
	TASKS = 500,
	JOBS = 4,
};

struct square {
	struct task task;
	unsigned number, result;
};

static atomic_uint busy[JOBS];

static bool square(struct task *task, unsigned worker, struct error *err)
{
	struct square *self = (struct square *)task;
	bool is_alone = worker < JOBS && !busy[worker]++;
	for (volatile unsigned i = 0; i < self->number; i++)
		self->result += self->number;
	busy[worker % JOBS]--;
	return (is_alone && self->number % 100) || FAIL(err, STATUS_SYSTEM, "%u", self->number);
}

Test(work_queue, gives_tasks_back_in_order_with_their_own_failures)
{
	static struct square tasks[TASKS];
	for (unsigned jobs = 1; jobs <= JOBS; jobs++) {
		struct error err;
		struct work_queue *queue = work_queue_new(jobs, &err);
		cr_assert_null(work_queue_take(queue));
		for (unsigned i = 0; i < TASKS; i++) {
			tasks[i] = (struct square){ .task.run = square, .number = i };
			work_queue_add(queue, &tasks[i].task);
		}
		cr_expect_eq(work_queue_count(queue), TASKS);
		for (unsigned i = 0; i < TASKS; i++) {
			cr_assert_eq(work_queue_take(queue), &tasks[i].task);
			cr_expect(tasks[i].result == i * i && tasks[i].task.ok == (i % 100 != 0));
		}
		cr_expect_str_eq(tasks[300].task.error.message, "300");
		work_queue_free(queue);
	}
}

static atomic_size_t stack_size;

static bool measure_stack(struct task *task, unsigned worker, struct error *err)
{
	(void)task, (void)err;
	pthread_attr_t attributes;
	size_t size = 1;
	if (worker && !pthread_getattr_np(pthread_self(), &attributes)) {
		pthread_attr_getstacksize(&attributes, &size);
		pthread_attr_destroy(&attributes);
	}
	stack_size = size;
	return true;
}

Test(work_queue, has_deep_stacks_where_the_default_is_as_small_as_musls)
{
	pthread_attr_t small;
	cr_assert(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, 128 << 10) &&
		  !pthread_setattr_default_np(&small));
	struct error err;
	struct work_queue *queue = work_queue_new(2, &err);
	struct task tasks[2] = { { .run = measure_stack }, { .run = measure_stack } };
	work_queue_add(queue, &tasks[0]);
	work_queue_add(queue, &tasks[1]);
	/* Taking a task now could run it on this thread. */
	while (!stack_size)
		sched_yield();
	cr_expect_geq(stack_size, (size_t)2 << 20);
	work_queue_free(queue);
}
