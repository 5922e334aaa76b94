/* Fails each system call and allocation of a whole recording in turn. */
#include "jobs/record/record.h"
#include "tests/support/live_kernel.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>

static long countdown; /* to the call that fails; the unwinding thread counts too */
static pid_t victim;
static const char *failed_call;

static bool must_fail(const char *name, int os_error)
{
	if (__atomic_load_n(&countdown, __ATOMIC_SEQ_CST) <= 0 || getpid() != victim ||
	    __atomic_sub_fetch(&countdown, 1, __ATOMIC_SEQ_CST))
		return false;
	failed_call = name;
	errno = os_error;
	return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): these are types and parameter lists */
#define DECLARE(type, name, parameters) \
	type __real_##name parameters;  \
	type __wrap_##name parameters;  \
	type __wrap_##name parameters

#define WRAP(type, name, failure, os_error, parameters, ...)                                \
	DECLARE(type, name, parameters)                                                     \
	{                                                                                   \
		return must_fail(#name, os_error) ? (failure) : __real_##name(__VA_ARGS__); \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
WRAP(void *, malloc, NULL, ENOMEM, (size_t a), a)
WRAP(void *, calloc, NULL, ENOMEM, (size_t a, size_t b), a, b)
WRAP(void *, realloc, NULL, ENOMEM, (void *a, size_t b), a, b)
WRAP(int, epoll_create1, -1, EMFILE, (int a), a)
WRAP(int, epoll_ctl, -1, ENOMEM, (int a, int b, int c, struct epoll_event *d), a, b, c, d)
WRAP(pid_t, fork, -1, EAGAIN, (void))
WRAP(int, fstat64, -1, EIO, (int a, struct stat *b), a, b)
WRAP(int, ioctl, -1, EIO, (int a, unsigned long b, unsigned long c), a, b, c)
WRAP(int, mkostemp64, -1, EMFILE, (char *a, int b), a, b)
WRAP(void *, mmap64, MAP_FAILED, ENOMEM, (void *a, size_t b, int c, int d, int e, off_t f),
     a, b, c, d, e, f)
WRAP(int, open64, -1, EMFILE, (const char *a, int b, int c), a, b, c)
WRAP(DIR *, opendir, NULL, EMFILE, (const char *a), a)
WRAP(int, poll, -1, ENOMEM, (struct pollfd *a, nfds_t b, int c), a, b, c)
WRAP(ssize_t, pread64, -1, EIO, (int a, void *b, size_t c, off_t d), a, b, c, d)
WRAP(int, pthread_create, EAGAIN, EAGAIN, (void *a, void *b, void *(*c)(void *), void *d),
     a, b, c, d)
WRAP(ssize_t, pwrite64, -1, ENOSPC, (int a, const void *b, size_t c, off_t d), a, b, c, d)
WRAP(ssize_t, read, -1, EIO, (int a, void *b, size_t c), a, b, c)
WRAP(char *, realpath, NULL, EIO, (const char *a, char *b), a, b)
WRAP(int, rename, -1, EIO, (const char *a, const char *b), a, b)
WRAP(ssize_t, send, -1, ENOMEM, (int a, const void *b, size_t c, int d), a, b, c, d)
WRAP(int, socketpair, -1, EMFILE, (int a, int b, int c, int *d), a, b, c, d)
WRAP(int, stat64, -1, EIO, (const char *a, struct stat *b), a, b)
WRAP(long, syscall, -1, EMFILE, (long a, long b, long c, long d, long e, long f), a, b, c, d, e, f)
WRAP(int, uname, -1, EFAULT, (struct utsname *a), a)
WRAP(ssize_t, write, -1, ENOSPC, (int a, const void *b, size_t c), a, b, c)
/* clang-format on */

/* Linux frees the descriptor even when close() fails. */
DECLARE(int, close, (int fd))
{
	int result = __real_close(fd);
	return must_fail("close", EIO) ? -1 : result;
}

static size_t count_rings(void)
{
	char line[PATH_MAX];
	size_t count = 0;
	FILE *maps = fopen("/proc/self/maps", "re");
	cr_assert(maps);
	while (fgets(line, sizeof line, maps))
		count += strstr(line, "[perf_event]") != NULL;
	fclose(maps);
	return count;
}

static void fail_each_call(struct record_options options)
{
	char output[PATH_MAX], control[PATH_MAX];
	struct child_origin origin;
	child_origin_save(&origin);
	cr_assert(!mkfifo(scratch_path("control"), 0600));
	snprintf(control, sizeof control, "fifo:%s", scratch_path("control"));
	snprintf(output, sizeof output, "%s", scratch_path("perf.data"));
	options.origin = &origin;
	options.output = output;
	options.control = control;
	options.stop_fd = -1;
	options.session.ring_size = 64 << 10;
	victim = getpid();

	size_t descriptors = count_descriptors(), refusals = 0;
	/* Naming reads the kernel's symbols each time, which is too slow to do for every call. */
	long least_step =
		rotation_has_stretches(&options.rotation) ? 3 : 1; /* each file is synced */
	for (long call = 1;; call += options.leaves_out_names ? least_step : 1 + call / 16) {
		struct record_result result;
		struct error err = { 0 };
		write_scratch("perf.data", "an earlier recording");
		failed_call = NULL;
		countdown = call;
		bool ok = record_run(&options, &result, &err);
		countdown = 0;
		child_close(&result.command);
		if (!failed_call) {
			cr_assert(ok, "%s", err.message);
			break;
		}
		refusals += !ok;
		cr_assert(ok || (err.status && err.message[0]), "call %ld, %s", call, failed_call);
		cr_assert_eq(count_descriptors(), descriptors, "call %ld, %s", call, failed_call);
		cr_assert_eq(count_rings(), 0, "call %ld, %s", call, failed_call);
		cr_assert_eq(waitpid(-1, NULL, WNOHANG), -1, "call %ld, %s", call, failed_call);
	}
	cr_assert_gt(refusals, options.leaves_out_names && least_step == 1 ? 50 : 20);
}

TestSuite(failures, .init = need_events, .fini = remove_scratch, .timeout = 500);

static void fail_each_call_with_command(bool leaves_out_names)
{
	static char *const command[] = { "true", NULL };
	static const char *const events[] = { "page-faults/period=20/" };
	fail_each_call((struct record_options){
		.session = { .target.command = command,
			     .events = events,
			     .event_count = 1,
			     .sampling.call_graph.mode = record_default_call_graph() },
		.leaves_out_names = leaves_out_names,
	});
}

Test(failures, of_a_command_leak_nothing)
{
	fail_each_call_with_command(true);
}

Test(failures, of_naming_leak_nothing)
{
	fail_each_call_with_command(false);
}

static void fail_each_call_with_stretches(struct rotation rotation)
{
	static char *const command[] = { "true", NULL };
	static const char *const events[] = { "page-faults/period=10/" };
	fail_each_call((struct record_options){
		.session = { .target.command = command, .events = events, .event_count = 1 },
		.rotation = rotation,
		.request_fd = -1,
		.leaves_out_names = true,
	});
}

Test(failures, of_rotation_leak_nothing)
{
	fail_each_call_with_stretches((struct rotation){
		.switches = true, .every_size = 400, .most_files = 1, .on_file = ":" });
}

Test(failures, of_a_flight_recorder_leak_nothing)
{
	fail_each_call_with_stretches((struct rotation){ .keep_ns = 1000000000, .max_size = 2000 });
}

Test(failures, of_a_running_process_leak_nothing)
{
	static const char *const events[] = { "{cpu-clock,page-faults}" };
	char pid[16];
	snprintf(pid, sizeof pid, "%d", getpid());
	fail_each_call((struct record_options){
		.session = { .target = { .pids = pid, .duration_ns = 1 },
			     .events = events,
			     .event_count = 1 },
		.zstd_level = 1,
		.leaves_out_names = true,
	});
}
