/*
 * work: spends CPU time in main;outer;inner.
 *
 *   work              for a moment
 *   work CPU...       for a moment on each of these CPUs
 *   work LIBRARY CPU  loads the library, then moves to the CPU and spends the time in its hot()
 *   work forever
 */
#include <dlfcn.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define FRAME __attribute__((noinline))

static volatile unsigned sink;

FRAME static void inner(void)
{
	for (unsigned i = 0; i < 1000000; i++)
		sink += i;
}

FRAME static void outer(void (*body)(void))
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 4; clock() < end;)
		body();
}

static void move_to(const char *cpu)
{
	cpu_set_t set;
	CPU_ZERO(&set);
	CPU_SET(strtoul(cpu, NULL, 10), &set);
	if (sched_setaffinity(0, sizeof set, &set))
		exit(1);
}

int main(int argc, char **argv)
{
	if (argc == 3 && argv[1][0] == '/') {
		void *library = dlopen(argv[1], RTLD_NOW);
		if (!library)
			return 1;
		move_to(argv[2]);
		outer((void (*)(void))dlsym(library, "hot"));
		return 0;
	}
	while (argc == 2 && !strcmp(argv[1], "forever"))
		outer(inner);
	for (int i = 1; i < argc; i++) {
		move_to(argv[i]);
		outer(inner);
	}
	if (argc == 1)
		outer(inner);
	return 0;
}
