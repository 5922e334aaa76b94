/*
 * Short processes at a steady rate: churn COUNT SECONDS.
 *
 * Each takes a name of its own and works for 2 ms. One in ten runs from a new copy of the program,
 * which is then deleted, and one in ten works in generated code, for which it writes a perf map.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
	WORK_NS = 2 * 1000 * 1000,
	MAPS_KEPT = 64, /* so that a recorder has time to read each */
};

/* It uses no address, so a copy of it runs anywhere. */
__attribute__((noipa, section("movable"))) static long count_up(long x)
{
	for (int i = 0; i < 20000; i++)
		x = (x ^ x >> 7) + i;
	return x;
}

extern const char __start_movable[], __stop_movable[];

static long long nanoseconds(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static const char *map_of(pid_t pid)
{
	static char path[64];
	snprintf(path, sizeof path, "/tmp/perf-%d.map", pid);
	return path;
}

static void *generate_code(long number)
{
	size_t size = (size_t)(__stop_movable - __start_movable);
	char *code = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	FILE *map = fopen(map_of(getpid()), "we");
	if (code == MAP_FAILED || !map ||
	    fprintf(map, "%lx %zx generated_%ld\n", (unsigned long)code, size, number) < 0 ||
	    fclose(map))
		err(1, "can't generate code");
	memcpy(code, __start_movable, size);
	__builtin___clear_cache(code, code + size);
	return code;
}

static int work(long number)
{
	char name[32];
	snprintf(name, sizeof name, "job-%ld", number);
	prctl(PR_SET_NAME, name);
	long (*step)(long) = number % 10 == 5 ? (long (*)(long))generate_code(number) : count_up;
	for (long long end = nanoseconds(CLOCK_THREAD_CPUTIME_ID) + WORK_NS;
	     nanoseconds(CLOCK_THREAD_CPUTIME_ID) < end;)
		step(number);
	return 0;
}

static void copy_file(const char *from, const char *to)
{
	int in = open(from, O_RDONLY), out = open(to, O_WRONLY | O_CREAT | O_EXCL, 0700);
	if (in < 0 || out < 0 || sendfile(out, in, NULL, 1 << 30) <= 0 || close(out) || close(in))
		err(1, "can't copy %s", from);
}

static pid_t run_job(const char *program, long number)
{
	char text[32], copy[4096];
	snprintf(text, sizeof text, "%ld", number);
	snprintf(copy, sizeof copy, "%s-%d-%ld", program, getpid(), number);
	if (number % 10 == 0)
		copy_file(program, copy);
	pid_t pid = fork();
	if (!pid) {
		execl(number % 10 ? program : copy, program, text, NULL);
		err(1, "can't run job %ld", number);
	}
	int status;
	if (pid < 0 || waitpid(pid, &status, 0) < 0 || status || (number % 10 == 0 && unlink(copy)))
		errx(1, "job %ld failed", number);
	return pid;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return argc == 2 ? work(strtol(argv[1], NULL, 10)) : 2;
	long count = strtol(argv[1], NULL, 10);
	long long start = nanoseconds(CLOCK_MONOTONIC),
		  length = strtol(argv[2], NULL, 10) * 1000000000LL;
	pid_t with_maps[MAPS_KEPT] = { 0 };
	for (long number = 1; number <= count; number++) {
		pid_t pid = run_job(argv[0], number), *slot = &with_maps[number / 10 % MAPS_KEPT];
		if (number % 10 == 5) {
			if (*slot)
				unlink(map_of(*slot));
			*slot = pid;
		}
		long long due = start + length / count * number;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
				&(struct timespec){ due / 1000000000, due % 1000000000 }, NULL);
	}
	for (int i = 0; i < MAPS_KEPT; i++)
		if (with_maps[i])
			unlink(map_of(with_maps[i]));
	return 0;
}
