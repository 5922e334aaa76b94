#include "base/work_queue.h"

#include <criterion/criterion.h>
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
