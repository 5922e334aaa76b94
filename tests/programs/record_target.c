/*
 * Work of a known shape, for the tests of the recorder.
 *
 *   spin MS           60%, 30% and 10% of MS of CPU time in alpha;leaf, beta;leaf and gamma_
 *   faults N          N page faults in touch
 *   deep FRAMES SIZE  50 ms under that many frames of that many bytes
 *   threads MS        spins in two threads and a child
 *   obey              says "done" at the start, and after each line "a" or "b" on standard input,
 *                     which causes 100 page faults in phase_a or phase_b
 */
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

static volatile unsigned long sink = 1;

/* Asking for the frame's address makes even a leaf set one up. */
#define SPIN(steps)                                                       \
	do {                                                              \
		unsigned long x = sink;                                   \
		__asm__ volatile("" : : "r"(__builtin_frame_address(0))); \
		for (long i = 0; i < (steps); i++)                        \
			x = (x ^ x >> 7) * 33;                            \
		sink = x;                                                 \
	} while (0)

KEEP void leaf(long steps)
{
	SPIN(steps);
}

/* The store after each call keeps it from becoming a jump. */
KEEP void alpha(long unit)
{
	leaf(6 * unit);
	sink |= 1;
}

KEEP void beta(long unit)
{
	leaf(3 * unit);
	sink |= 2;
}

KEEP void gamma_(long unit)
{
	SPIN(unit);
}

KEEP void *spin(void *ms)
{
	for (struct timespec used = { 0 };
	     used.tv_sec * 1000 + used.tv_nsec / 1000000 < (long)ms;) {
		alpha(500000);
		beta(500000);
		gamma_(500000);
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	}
	return NULL;
}

KEEP void touch(char *memory, long pages, long page)
{
	__asm__ volatile("" : : "r"(__builtin_frame_address(0)));
	for (long i = 0; i < pages; i++)
		memory[i * page] = 1;
}

KEEP void fault(long pages)
{
	long page = sysconf(_SC_PAGESIZE);
	char *memory = mmap(NULL, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);
	madvise(memory, pages * page, MADV_NOHUGEPAGE);
	touch(memory, pages, page);
	munmap(memory, pages * page);
}

KEEP void phase_a(void)
{
	fault(100);
	sink |= 1;
}

KEEP void phase_b(void)
{
	fault(100);
	sink |= 2;
}

KEEP void descend(long frames, long size)
{
	char *room = memset(alloca(size), 0, size);
	if (frames > 1)
		descend(frames - 1, size);
	else
		spin((void *)50);
	sink += (unsigned long)room[sink % size];
}

static void run_threads(void *ms)
{
	pthread_t thread;
	pid_t child = fork();
	if (child)
		pthread_create(&thread, NULL, spin, ms);
	spin(ms);
	if (child) {
		pthread_join(thread, NULL);
		wait(NULL);
	}
}

static void obey(void)
{
	char line[8];
	while (puts("done") >= 0 && !fflush(stdout) && fgets(line, sizeof line, stdin))
		(line[0] == 'a' ? phase_a : phase_b)();
}

int main(int argc, char **argv)
{
	long number = argc > 2 ? atol(argv[2]) : 0;
	if (!strcmp(argv[1], "spin"))
		spin((void *)number);
	else if (!strcmp(argv[1], "faults"))
		fault(number);
	else if (!strcmp(argv[1], "deep"))
		descend(number, atol(argv[3]));
	else if (!strcmp(argv[1], "threads"))
		run_threads((void *)number);
	else
		obey();
	return 0;
}
