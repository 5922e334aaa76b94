#include "tests/support/live_kernel.h"

#include "capture/sampling/ring.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

void need_events(void)
{
	struct error err;
	struct session *session =
		session_open(&(struct session_options){ .own_thread = true }, &err);
	if (!session && strstr(err.message, "perf_event"))
		cr_skip_test("the kernel forbids recording here: %s", err.message);
	cr_assert(session, "%s", err.message);
	session_close(session);
}

struct session *open_or_fail(const struct session_options *options)
{
	struct error err;
	struct session *session = session_open(options, &err);
	cr_assert(session, "%s", err.message);
	return session;
}

void need_two_cpus(int *first, int *second)
{
	cpu_set_t allowed;
	cr_assert(!sched_getaffinity(0, sizeof allowed, &allowed));
	if (CPU_COUNT(&allowed) < 2)
		cr_skip_test("this needs two CPUs");
	for (*first = 0; !CPU_ISSET(*first, &allowed);)
		++*first;
	for (*second = *first + 1; !CPU_ISSET(*second, &allowed);)
		++*second;
}

void move_to_cpu(int cpu)
{
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	cr_assert(!sched_setaffinity(0, sizeof one, &one));
}

__attribute__((no_sanitize("address", "thread"))) char *touch_pages(size_t count)
{
	size_t page = ring_page_size();
	volatile char *memory = mmap(NULL, count * page, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		abort();
	madvise((void *)memory, count * page, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < count; i++)
		memory[i * page] = 1;
	return (char *)memory;
}

size_t count_descriptors(void)
{
	size_t count = 0;
	for (int fd = 0; fd < 1024; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

static char scratch[PATH_MAX];

const char *scratch_path(const char *name)
{
	static char path[PATH_MAX];
	if (!scratch[0]) {
		snprintf(scratch, sizeof scratch, "%s/pconv-test-XXXXXX",
			 getenv("TMPDIR") ?: "/tmp");
		cr_assert(mkdtemp(scratch));
	}
	snprintf(path, sizeof path, "%s/%s", scratch, name);
	return path;
}

void write_scratch(const char *name, const char *text)
{
	char path[PATH_MAX];
	snprintf(path, sizeof path, "%s", scratch_path(name));
	for (char *slash = path + strlen(scratch); (slash = strchr(slash + 1, '/'));) {
		*slash = 0;
		mkdir(path, 0700);
		*slash = '/';
	}
	FILE *file = fopen(path, "we");
	cr_assert(file && fputs(text, file) >= 0 && !fclose(file));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status, (void)kind, (void)walk;
	return remove(path);
}

void remove_scratch(void)
{
	if (scratch[0])
		nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}
