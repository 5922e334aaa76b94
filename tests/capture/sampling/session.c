#include "base/libc.h"
#include "base/notice_log.h"
#include "capture/sampling/ring.h"
#include "format/loss.h"
#include "tests/support/live_kernel.h"

#include <criterion/criterion.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/mman.h>

TestSuite(session, .init = need_events, .fini = remove_scratch);

static struct error err;
static const char *const faults[] = { "page-faults:u", "minor-faults:u" };

static struct session_options every_fault(void)
{
	return (struct session_options){ .events = faults,
					 .event_count = 1,
					 .own_thread = true,
					 .sampling = { .period = 1, .fields = SAMPLE_ADDR } };
}

struct tally {
	const char *start; /* of the pages whose faults count */
	size_t pages;
	size_t in_range[COUNT_OF(faults)], samples, maps;
	struct loss loss;
};

static bool add_to_tally(void *context, const struct raw_record *raw, struct error *error)
{
	struct tally *tally = context;
	struct record record;
	if (!record_decode(raw, HOST_BIG_ENDIAN, &record, error))
		return false;
	loss_add(&tally->loss, &record);
	if (raw->type == RECORD_MMAP2)
		tally->maps += record.mmap.start == (uintptr_t)tally->start;
	if (raw->type == RECORD_SAMPLE) {
		tally->samples++;
		tally->in_range[raw->event->index] += record.sample.addr - (uintptr_t)tally->start <
						      tally->pages * ring_page_size();
	}
	return true;
}

static struct tally drain(struct session *session, const char *start, size_t pages)
{
	struct tally tally = { start, pages };
	cr_assert(session_drain(session, add_to_tally, &tally, &err), "%s", err.message);
	return tally;
}

static size_t faults_seen(struct session *session, size_t event)
{
	return drain(session, touch_pages(100), 100).in_range[event];
}

Test(session, a_thread_reads_back_its_own_samples_between_enable_and_disable)
{
	struct session_options options = every_fault();
	struct session *session = open_or_fail(&options);
	cr_assert_eq(faults_seen(session, 0), 0);
	for (int round = 0; round < 3; round++) {
		cr_assert(session_enable(session, NULL, &err));
		cr_assert_eq(faults_seen(session, 0), 100);
		cr_assert(session_disable(session, NULL, &err));
		cr_assert_eq(faults_seen(session, 0), 0);
	}
	cr_assert(session_stop(session, &err) && session_stop(session, &err));
	cr_assert_not(session_enable(session, NULL, &err));
	session_close(session);
}

Test(session, one_event_is_enabled_by_name)
{
	struct session_options options = every_fault();
	options.event_count = 2;
	struct session *session = open_or_fail(&options);
	cr_assert_not(session_enable(session, "minor", &err));
	cr_assert(session_enable(session, "minor-faults", &err));
	cr_assert_eq(faults_seen(session, 0), 0);
	cr_assert_eq(faults_seen(session, 1), 100);
	session_close(session);
}

Test(session, lost_side_band_is_not_lost_samples)
{
	move_to_cpu(sched_getcpu()); /* so that there is one ring to fill */
	struct session_options options = every_fault();
	struct session *session = open_or_fail(&options);
	drain(session, NULL, 0);
	for (int i = 0; i < 20000; i++)
		munmap(mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
	drain(session, NULL, 0);
	touch_pages(1); /* its mapping makes the kernel report the loss */
	cr_assert(session_stop(session, &err));
	struct tally tally = drain(session, NULL, 0);
	struct session_loss loss;
	cr_assert(session_count_loss(session, &loss, &err));
	cr_assert_eq(loss.samples, 0);
	cr_assert_eq(loss_total(&tally.loss), 0);
	cr_assert_gt(loss.side_band, 10000);
	cr_assert_eq(tally.loss.side_band, loss.side_band);
	session_close(session);
}

Test(session, an_outside_loop_wakes_for_a_mapping_on_a_cpu_that_it_did_not_choose)
{
	int chosen, other;
	char list[16];
	need_two_cpus(&chosen, &other);
	snprintf(list, sizeof list, "%d", chosen);
	move_to_cpu(other);
	struct session *session =
		open_or_fail(&(struct session_options){ .own_thread = true, .target.cpus = list });
	cr_assert(session_enable(session, NULL, &err));
	drain(session, NULL, 0);

	const struct session_descriptor *offered;
	cr_assert_eq(session_descriptors(session, &offered), 2);
	cr_assert_eq(offered[0].cpu, chosen);
	cr_assert_eq(offered[1].cpu, -1);
	struct pollfd polled[] = { { offered[0].fd, POLLIN }, { offered[1].fd, POLLIN } };
	while (poll(polled, 2, 20))
		drain(session, NULL, 0);

	char *code = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	cr_assert_eq(poll(polled, 2, 30000), 1);
	cr_assert_eq(polled[1].revents, POLLIN);
	struct tally tally = drain(session, code, 0);
	cr_assert_eq(tally.maps, 1);
	cr_assert_eq(tally.samples, 0);
	session_close(session);
}

Test(session, the_wakeup_threshold_is_kept)
{
	for (int is_low = 0; is_low < 2; is_low++) {
		struct session_options options = every_fault();
		options.wakeup_bytes = is_low ? 256 : 0;
		struct session *session = open_or_fail(&options);
		cr_assert(session_enable(session, NULL, &err));
		touch_pages(100);
		const struct session_descriptor *offered;
		struct pollfd polled[CPU_SETSIZE];
		size_t count = MIN(session_descriptors(session, &offered) - 1, COUNT_OF(polled));
		for (size_t i = 0; i < count; i++)
			polled[i] = (struct pollfd){ offered[i].fd, POLLIN };
		cr_assert_eq(poll(polled, count, is_low ? 30000 : 20) > 0, is_low);
		session_close(session);
	}
}

static uint32_t watermark_of(struct sampling sampling, size_t ring_size)
{
	static const char *const clock[] = { "cpu-clock:u" };
	struct session *session = open_or_fail(&(struct session_options){ .events = clock,
									  .event_count = 1,
									  .own_thread = true,
									  .sampling = sampling,
									  .ring_size = ring_size });
	uint32_t watermark = session_specs(session)->items[0].attr.wakeup_watermark;
	session_close(session);
	return watermark;
}

Test(session, only_a_ring_with_room_to_spare_wakes_at_half)
{
	size_t size = 64 << 10;
	struct sampling with_stacks = { .frequency = 99, .call_graph = { CALL_GRAPH_DWARF } };
	cr_expect_eq(watermark_of((struct sampling){ .frequency = 99 }, size), size / 2);
	cr_expect_eq(watermark_of(with_stacks, size), size / 4);
	cr_expect_eq(watermark_of((struct sampling){ .period = 10000000 }, size), size / 4);
}

/* Threads that start while the session attaches. */

static struct worker {
	pthread_t thread;
	sem_t go;
	char *pages;
} workers[2];

static void *work(void *argument)
{
	struct worker *worker = argument;
	sem_wait(&worker->go);
	worker->pages = touch_pages(100);
	return NULL;
}

static void start_worker(struct worker *worker)
{
	cr_assert(!sem_init(&worker->go, 0, 0) &&
		  !pthread_create(&worker->thread, NULL, work, worker));
}

/* One starts too early to inherit anything, and one after its creator has a whole CPU's events. */
static int open_and_start_workers(void *context, struct perf_event_attr *attr, int pid, int cpu,
				  int group_fd, unsigned long flags)
{
	static int opened;
	if (!workers[0].thread)
		start_worker(&workers[0]);
	int fd = real_system.open_event(context, attr, pid, cpu, group_fd, flags);
	if (fd >= 0 && pid == own_thread_id() && cpu == sched_getcpu() && ++opened == 2)
		start_worker(&workers[1]);
	return fd;
}

Test(session, threads_that_start_meanwhile_are_sampled_exactly_once)
{
	char pid[16];
	snprintf(pid, sizeof pid, "%d", getpid());
	move_to_cpu(sched_getcpu());
	struct capture_system system = real_system;
	system.open_event = open_and_start_workers;
	struct session_options options = every_fault();
	options.own_thread = false;
	options.target.pids = pid;
	options.system = &system;
	struct session *session = open_or_fail(&options);
	cr_assert(session_enable(session, NULL, &err));
	for (size_t i = 0; i < COUNT_OF(workers); i++) {
		cr_assert(!sem_post(&workers[i].go) && !pthread_join(workers[i].thread, NULL));
		cr_assert_eq(drain(session, workers[i].pages, 100).in_range[0], 100, "worker %zu",
			     i);
	}
	session_close(session);
}

static struct chain {
	bool is_long; /* each thread starts the next; else the first starts all */
	sem_t asked, started;
} chain;

static void *start_next(void *argument)
{
	pthread_t thread;
	bool starts = !argument || chain.is_long;
	sem_post(&chain.started);
	for (; starts && !sem_wait(&chain.asked); starts = !chain.is_long)
		if (pthread_create(&thread, NULL, start_next, &chain))
			break;
	pause();
	return NULL;
}

/* The newest thread has no events yet when it is asked. */
static int open_and_start_another(void *context, struct perf_event_attr *attr, int pid, int cpu,
				  int group_fd, unsigned long flags)
{
	static int last_pid;
	if (pid > last_pid && pid != getpid() && pid != own_thread_id())
		cr_assert(!sem_post(&chain.asked) && !sem_wait(&chain.started));
	last_pid = MAX(last_pid, pid);
	return real_system.open_event(context, attr, pid, cpu, group_fd, flags);
}

static size_t warnings_while_threads_start(bool is_long)
{
	pthread_t first;
	chain.is_long = is_long;
	cr_assert(!sem_init(&chain.asked, 0, 0) && !sem_init(&chain.started, 0, 0) &&
		  !pthread_create(&first, NULL, start_next, NULL) && !sem_wait(&chain.started));
	char pid[16];
	snprintf(pid, sizeof pid, "%d", getpid());
	struct capture_system system = real_system;
	system.open_event = open_and_start_another;
	struct notice_log log;
	notice_log_init(&log, NULL);
	struct session_options options = every_fault();
	options.own_thread = false;
	options.target.pids = pid;
	options.system = &system;
	options.notifier = &log.notifier;
	session_close(open_or_fail(&options));
	size_t count = log.notices.count;
	cr_assert(!count || strstr(log.notices.items[0].text, "threads kept starting"));
	notice_log_free(&log);
	return count;
}

Test(session, threads_that_stay_ahead_of_the_listing_get_a_warning)
{
	cr_assert_eq(warnings_while_threads_start(true), 1);
}

Test(session, threads_that_inherit_their_events_get_none)
{
	cr_assert_eq(warnings_while_threads_start(false), 0);
}

/* CPUs that come and go. This thread stands in for all that runs on a CPU. */

static bool is_detached[1024];
static int cpu_of[1024];

static int open_on_own_thread(void *context, struct perf_event_attr *attr, int pid, int cpu,
			      int group_fd, unsigned long flags)
{
	int fd = real_system.open_event(context, attr, MAX(pid, 0), cpu, group_fd, flags);
	if (fd >= 0) {
		is_detached[fd] = false;
		cpu_of[fd] = cpu + 1;
	}
	return fd;
}

static int ioctl_unless_detached(void *context, int fd, unsigned long request, unsigned long value)
{
	return is_detached[fd] ? 0 : real_system.ioctl(context, fd, request, value);
}

static void detach_events_of(int cpu)
{
	for (size_t fd = 0; fd < COUNT_OF(cpu_of); fd++) {
		if (cpu_of[fd] == cpu + 1) {
			real_system.ioctl(NULL, (int)fd, PERF_EVENT_IOC_DISABLE, 0);
			is_detached[fd] = true;
		}
	}
}

static void set_online(int first, int second)
{
	char list[32];
	snprintf(list, sizeof list, "%d,%d\n", first, second);
	write_scratch("devices/system/cpu/online", list);
}

static void let_session_notice(struct session *session)
{
	for (int pass = 0; pass < 3; pass++) {
		poll(NULL, 0, pass ? 15 : 110);
		drain(session, NULL, 0);
	}
}

Test(session, a_cpu_that_comes_or_returns_is_sampled_unless_paused)
{
	int first, second;
	char root[PATH_MAX];
	need_two_cpus(&first, &second);
	snprintf(root, sizeof root, "%s", scratch_path(""));
	set_online(first, first);
	struct capture_system system = real_system;
	system.open_event = open_on_own_thread;
	system.ioctl = ioctl_unless_detached;
	system.sys_root = system.proc_root = root;
	struct session_options options = every_fault();
	options.own_thread = false;
	options.target.all_cpus = true;
	options.event_count = 2;
	options.system = &system;
	struct session *session = open_or_fail(&options);
	cr_assert(session_enable(session, NULL, &err));
	move_to_cpu(second);
	cr_assert_eq(faults_seen(session, 1), 0);

	set_online(first, second);
	let_session_notice(session);
	cr_assert_eq(faults_seen(session, 1), 100);

	/* Off and on again between two looks at the list. */
	cr_assert(session_disable(session, NULL, &err));
	detach_events_of(second);
	let_session_notice(session);
	cr_assert_eq(faults_seen(session, 0), 0);
	cr_assert(session_enable(session, NULL, &err));
	cr_assert_eq(faults_seen(session, 0), 100);
	cr_assert_eq(faults_seen(session, 1), 100);
	session_close(session);
}
