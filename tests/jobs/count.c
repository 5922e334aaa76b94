#include "jobs/count.h"

#include "base/file.h"
#include "base/libc.h"
#include "tests/support/live_kernel.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

TestSuite(count, .init = need_events, .fini = remove_scratch);

static int threads_to_start;

static void *idle(void *unused)
{
	pause();
	return unused;
}

/* Each attempt to attach opens one counter on this thread. */
static int open_and_start_thread(void *context, struct perf_event_attr *attr, int pid, int cpu,
				 int group_fd, unsigned long flags)
{
	pthread_t thread;
	if (pid == own_thread_id() && threads_to_start-- > 0)
		cr_assert(!pthread_create(&thread, NULL, idle, NULL) && !pthread_detach(thread));
	return real_system.open_event(context, attr, pid, cpu, group_fd, flags);
}

static void expect_state(int threads, const char *state)
{
	char pid[16];
	snprintf(pid, sizeof pid, "%d", getpid());
	struct capture_system system = real_system;
	system.open_event = open_and_start_thread;
	threads_to_start = threads;
	struct count_job job = { .system = &system,
				 .events = "task-clock:u",
				 .target = { .pids = pid, .duration_ns = 1 },
				 .style.json = true,
				 .stop_fd = -1 };
	struct output out;
	struct error err;
	cr_assert(output_open(&out, scratch_path("counts"), OUTPUT_AS_USUAL, &err) &&
			  count_events(&job, &out, &err) && output_commit(&out, &err),
		  "%s", err.message);
	output_close(&out);
	SCOPED(buffer) struct buffer text = { 0 };
	cr_assert(file_read_path(scratch_path("counts"), 4096, &text));
	cr_expect(strstr(buffer_text(&text), state), "%s", buffer_text(&text));
}

Test(count, is_unknown_only_if_threads_never_stop_starting)
{
	expect_state(3, "\"state\":\"complete\"");
	expect_state(100, "\"state\":\"unknown\"");
}
