/*
 * One of many programs whose code lies at the same offsets: main -> outer_N -> leaf_N, for argv[1]
 * milliseconds of CPU time. FRAME sets the size of outer_N's frame, and so its unwind rules.
 */
#include <stdlib.h>
#include <time.h>

#ifndef FRAME
#define FRAME 64
#endif

#define JOIN(stem, number) stem##_##number
#define NAME(stem, number) JOIN(stem, number)

static volatile long sink;

__attribute__((noipa)) static void NAME(leaf, N)(long ms)
{
	for (clock_t end = clock() + ms * (CLOCKS_PER_SEC / 1000); clock() < end;)
		for (long i = 0; i < 200000; i++)
			sink += i;
}

__attribute__((noipa)) void NAME(outer, N)(long ms)
{
	volatile char frame[FRAME];
	frame[0] = 0;
	NAME(leaf, N)(ms);
	sink += frame[0];
}

int main(int count, char **words)
{
	NAME(outer, N)(count > 1 ? atol(words[1]) : 0);
	sink++;
	return 0;
}
