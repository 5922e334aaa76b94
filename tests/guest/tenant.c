/*
 * tenant: another user's program. It stops itself, and works in main;work;PLACE when it is
 * continued. Each build has its own PLACE, so the names of one can't come from the file of another.
 *
 *   tenant          for ever
 *   tenant once     works at once, and ends
 *   tenant LIBRARY  for ever, with the work() of this file built as a library
 */
#include <dlfcn.h>
#include <signal.h>
#include <sys/random.h>
#include <time.h>

#ifndef PLACE
#define PLACE in_tenant
#endif

void work(void);

static volatile unsigned sink;

/* Some of the time is the kernel's. */
__attribute__((noinline)) static void PLACE(void)
{
	static char bytes[1 << 16];
	for (unsigned i = 0; i < 300000; i++)
		sink += i;
	sink += (unsigned)getrandom(bytes, sizeof bytes, GRND_INSECURE);
}

__attribute__((noinline)) void work(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 4; clock() < end;)
		PLACE();
}

int main(int argc, char **argv)
{
	void (*body)(void) = work;
	if (argc == 2 && argv[1][0] == '/') {
		void *library = dlopen(argv[1], RTLD_NOW);
		if (!library)
			return 1;
		body = (void (*)(void))dlsym(library, "work");
	} else if (argc == 2) {
		work();
		return 0;
	}
	while (!raise(SIGSTOP))
		body();
	return 1;
}
