/*
 * Blocks in functions whose frames are hard to cross without a frame pointer, each for 100 ms.
 * Built as a library too, where calls go through the PLT and so show no callee.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* No compiler looks into a weak function, or changes it for its callers. */
#define FRAME __attribute__((weak))

enum {
	WAIT_US = 100000,
};

static volatile long sink;

FRAME void litter(int depth)
{
	void (*volatile itself)(int) = litter;
	if (depth)
		itself(depth - 1);
	sink++;
}

/* Its buffer holds what litter() left: frame records that lead up to main. */
FRAME void over_litter(void)
{
	char unused[3000];
	sink += usleep(WAIT_US) + (long)unused;
}

FRAME void with_pages(void)
{
	char unused[13000];
	sink += usleep(WAIT_US) + (long)unused;
}

FRAME void with_array(size_t size)
{
	char array[size];
	memset(array, 0, size);
	sink += usleep(WAIT_US) + (long)array;
}

FRAME void aligned(void)
{
	_Alignas(64) char line[64] = { 0 };
	sink += usleep(WAIT_US) + (long)line;
}

FRAME void many(long a, long b, long c, long d, long e, long f, long g)
{
	sink += a + b + c + d + e + f + g;
}

FRAME void after_arguments(void)
{
	many(1, 2, 3, 4, 5, 6, 7);
	sink += usleep(WAIT_US);
}

FRAME void recursive(int depth)
{
	void (*volatile itself)(int) = recursive;
	if (depth)
		itself(depth - 1);
	else
		sink += usleep(WAIT_US);
	sink++;
}

FRAME void handler(int number)
{
	sink += usleep(WAIT_US) + number; /* NOLINT(bugprone-signal-handler) */
}

FRAME void block_everywhere(void)
{
	litter(100);
	over_litter();
	with_pages();
	with_array(500);
	aligned();
	after_arguments();
	recursive(3);
	signal(SIGUSR1, handler);
	sink += raise(SIGUSR1);
}
